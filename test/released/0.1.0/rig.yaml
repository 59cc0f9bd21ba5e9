# The reference task: a paddle that swings from an overhead carriage. Units are SI.
format: 1
name: gym

arm:
  urdf: package://simreal_ros/urdf/gym.urdf  # or a path, relative to this file
  tip: paddle_tip                            # the link whose origin touches the box
  contact_pose: {carriage: 0.0, swing: 0.0}  # roughly where the joints are when it does
  swing: {swing: 120.0}                      # the joints that strike, each with its acceleration limit
  follow_through: 0.02                       # how far the tip keeps its speed after contact

lane:
  origin: [0.07, 0.0, 0.0]  # the floor under the waiting box's centre, in the URDF's root frame
  heading: 0.0
  length: 5.0
  width: 0.6

box:
  size: [0.10, 0.10, 0.04]
  mass: 0.2

targets: {min: 0.5, max: 2.0, tolerance: 0.05}
speeds: {min: 0.5, max: 6.0}

# What the simulator believes before any real push.
belief:
  friction: 0.25

# The truth, where a simulated backend stands in for the real world. Only that backend reads it.
world:
  friction: 0.35
  friction_scatter: 0.02
  sensor_noise: 0.01
