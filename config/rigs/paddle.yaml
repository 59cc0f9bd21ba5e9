# The cheapest real rig: one Dynamixel XM430-W210 with a 0.4 m paddle. Units are SI.
format: 1
name: paddle

arm:
  urdf: package://simreal_ros/urdf/paddle.urdf
  tip: paddle_tip
  contact_pose: {swing: 0.0}
  swing: {swing: 120.0}
  lag: 0.04  # how far the servo trails its command; an estimate

lane:
  origin: [0.40, 0.04, 0.0]
  heading: 1.5707963
  length: 1.3
  width: 0.3

box:
  size: [0.08, 0.08, 0.04]
  mass: 0.03

targets: {min: 0.3, max: 0.9, tolerance: 0.04}
speeds: {min: 0.4, max: 3.1}

belief:
  friction: 0.25

hardware:
  protocol: dynamixel
  baud: 57600  # the factory's. At 1000000, a rate of 100 fits too
  rate: 50
  servos:
    swing: {id: 1, zero: 2048}  # the servo's position when the paddle touches the waiting box

# The truth, where a simulated backend stands in for the real world. Only that backend reads it.
world:
  friction: 0.35
  friction_scatter: 0.02
  frame_rate: 30
  backlash: 0.0044
  rest: {swing: -0.5}
