# Touches for `simreal align --touches`. Angles are the encoders', in radians.
format: 1
rig: so101
servos: servos-9d89028d
touches:
- number: 1
  mark: A
  point: [-0.03, 0.0, 0.0]
  angles: {shoulder_pan: 0.18566, shoulder_lift: 0.90987, elbow_flex: -0.68279, wrist_flex: 1.67858,
    wrist_roll: 1.78446, gripper: 1.19978}
- number: 2
  mark: A
  point: [-0.03, 0.0, 0.0]
  angles: {shoulder_pan: 0.26237, shoulder_lift: 0.50327, elbow_flex: -0.00767, wrist_flex: 1.17378,
    wrist_roll: -1.41621, gripper: 1.19978}
- number: 3
  mark: B
  point: [0.08, 0.04, 0.0]
  angles: {shoulder_pan: -0.08899, shoulder_lift: -0.09666, elbow_flex: 0.82548, wrist_flex: 1.04643,
    wrist_roll: -1.57425, gripper: 1.19978}
- number: 4
  mark: B
  point: [0.08, 0.04, 0.0]
  angles: {shoulder_pan: -0.1565, shoulder_lift: -0.00767, elbow_flex: 0.72268, wrist_flex: 1.06331,
    wrist_roll: -0.02302, gripper: 1.19978}
- number: 5
  mark: C
  point: [0.19, 0.0, 0.0]
  angles: {shoulder_pan: -0.83469, shoulder_lift: -0.05677, elbow_flex: 0.78099, wrist_flex: 0.78866,
    wrist_roll: 0.91601, gripper: 1.19978}
- number: 6
  mark: C
  point: [0.19, 0.0, 0.0]
  angles: {shoulder_pan: -0.73496, shoulder_lift: 0.13349, elbow_flex: 0.54316, wrist_flex: 1.02035,
    wrist_roll: -1.42388, gripper: 1.19978}
- number: 7
  mark: D
  point: [0.19, -0.1, 0.0]
  angles: {shoulder_pan: -0.66438, shoulder_lift: 0.73496, elbow_flex: 0.9559, wrist_flex: -1.27658,
    wrist_roll: -1.35944, gripper: 1.19978}
- number: 8
  mark: D
  point: [0.19, -0.1, 0.0]
  angles: {shoulder_pan: -0.72728, shoulder_lift: 0.40047, elbow_flex: 0.91601, wrist_flex: -0.55851,
    wrist_roll: 1.62335, gripper: 1.19978}
- number: 9
  mark: E
  point: [-0.03, -0.1, 0.0]
  angles: {shoulder_pan: -0.00307, shoulder_lift: 0.52322, elbow_flex: 0.37438, wrist_flex: 0.0445,
    wrist_roll: 1.57118, gripper: 1.19978}
- number: 10
  mark: E
  point: [-0.03, -0.1, 0.0]
  angles: {shoulder_pan: 0.0537, shoulder_lift: 0.59993, elbow_flex: 0.63062, wrist_flex: -0.57385,
    wrist_roll: -1.29653, gripper: 1.19978}
- number: 11
  mark: A
  point: [-0.03, 0.0, 0.0]
  angles: {shoulder_pan: 0.21021, shoulder_lift: 0.07058, elbow_flex: 1.28886, wrist_flex: -0.58459,
    wrist_roll: 0.28386, gripper: 1.19978}
- number: 12
  mark: A
  point: [-0.03, 0.0, 0.0]
  angles: {shoulder_pan: 0.19026, shoulder_lift: -0.0046, elbow_flex: 1.14156, wrist_flex: -0.1473,
    wrist_roll: 1.50981, gripper: 1.19978}
