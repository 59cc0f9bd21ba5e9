# Aligned by `simreal align`. Units are SI.
format: 1
name: so101
arm:
  urdf: package://simreal_ros/urdf/so101.urdf
  tip: jaw_edge
  probe: jaw_point
  contact_pose: {shoulder_pan: 0.3737, shoulder_lift: 0.2028, elbow_flex: 0.1969,
    wrist_flex: 0.9059, wrist_roll: -1.8584}
  swing: {shoulder_pan: 36.0, shoulder_lift: 36.0, elbow_flex: 36.0, wrist_flex: 36.0}
  hold: {gripper: 1.2}
  steering: 0.3
  lag: 0.06
lane:
  origin: [0.26193, -0.04275, -0.00309]
  heading: 1.99124
  length: 0.5
  width: 0.2
box:
  size: [0.06, 0.06, 0.04]
  mass: 0.03
targets: {min: 0.1, max: 0.25, tolerance: 0.02}
speeds: {min: 0.3, max: 1.35}
belief: {friction: 0.25}
hardware:
  protocol: feetech
  baud: 1000000
  rate: 100
  lerobot: arm.json
  via: {shoulder_lift: 0.0, elbow_flex: 0.0, wrist_flex: 0.0}
  low_supply: {below: 7.0, speed: 0.95, target: 0.14}
  zeros: {shoulder_pan: 0.0647, shoulder_lift: -0.0302, elbow_flex: -0.1126, wrist_flex: -0.029,
    wrist_roll: 0.007}
  aligned_on: servos-9d89028d
world:
  friction: 0.35
  friction_scatter: 0.02
  frame_rate: 50
  image_size: [640, 400]
  backlash: 0.017
  rest: {shoulder_lift: -1.7, elbow_flex: 1.6, wrist_flex: 1.1}
