# The SO-101 with its stock gripper, which points down and open: the edge of the fixed jaw strikes.
# The lane runs across the arm's front, so that it can reach the box wherever that stops.
# Units are SI.
format: 1
name: so101

arm:
  urdf: package://simreal_ros/urdf/so101.urdf
  tip: jaw_edge
  probe: jaw_point  # what is set on the marks in `simreal align`
  contact_pose:
    {shoulder_pan: 0.32, shoulder_lift: 0.17, elbow_flex: 0.24, wrist_flex: 0.94, wrist_roll: -1.9}
  swing: {shoulder_pan: 36.0, shoulder_lift: 36.0, elbow_flex: 36.0, wrist_flex: 36.0}
  hold: {gripper: 1.2}
  steering: 0.3  # how far to either side of the lane it may aim
  lag: 0.06  # how far the servos trail their command; an estimate

lane:
  origin: [0.262, -0.044, -0.0024]  # the table is the underside of the base
  heading: 1.934
  length: 0.5
  width: 0.2

box:
  size: [0.06, 0.06, 0.04]
  mass: 0.03

targets: {min: 0.10, max: 0.25, tolerance: 0.02}
speeds: {min: 0.3, max: 1.35}

belief:
  friction: 0.25

hardware:
  protocol: feetech
  baud: 1000000
  rate: 100
  lerobot: arm.json
  via: {shoulder_lift: 0.0, elbow_flex: 0.0, wrist_flex: 0.0}  # unfolds clear of the table
  low_supply: {below: 7.0, speed: 0.95, target: 0.14}  # the standard kit, on 5 V, is slower

# The truth, where a simulated backend stands in for the real world. Only that backend reads it.
world:
  friction: 0.35
  friction_scatter: 0.02
  frame_rate: 50
  image_size: [640, 400]
  backlash: 0.017
  rest: {shoulder_lift: -1.7, elbow_flex: 1.6, wrist_flex: 1.1}
