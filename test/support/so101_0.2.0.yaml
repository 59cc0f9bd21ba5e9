# The SO-101, stretched out low, sweeping the box sideways with its shoulder. Units are SI.
format: 1
name: so101

arm:
  urdf: package://simreal_ros/urdf/so101.urdf
  tip: jaw_tip
  contact_pose: {shoulder_lift: 1.2, elbow_flex: -0.8, wrist_flex: 0.1}
  swing: {shoulder_pan: 38.0}
  lag: 0.08  # how far the servos trail their command; an estimate

lane:
  origin: [0.43, 0.04, 0.0]
  heading: 1.5707963
  length: 0.5
  width: 0.2

box:
  size: [0.06, 0.06, 0.04]
  mass: 0.03

targets: {min: 0.10, max: 0.25, tolerance: 0.02}
speeds: {min: 0.3, max: 1.8}

belief:
  friction: 0.25

hardware:
  protocol: feetech
  baud: 1000000
  rate: 100
  lerobot: auto  # a LeRobot calibration's id or path; `auto` takes the only one in its cache
  via: {shoulder_lift: 0.0, elbow_flex: 0.0, wrist_flex: 0.0}  # unfolds clear of the table

# The truth, where a simulated backend stands in for the real world. Only that backend reads it.
world:
  friction: 0.35
  friction_scatter: 0.02
  frame_rate: 50
  image_size: [640, 400]
  servo_lag: 0.09
  backlash: 0.017
  rest: {shoulder_lift: -1.7, elbow_flex: 1.6, wrist_flex: 1.1}
