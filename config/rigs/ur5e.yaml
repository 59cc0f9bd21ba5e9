# A UR5e that stands on the table, with a ball-ended rod pointing down from its flange.
# The lane runs across the arm's front, to its left. `simreal align` moves it to where yours is.
# Units are SI.
format: 1
name: ur5e

arm:
  urdf: package://simreal_ros/urdf/ur5e.urdf
  tip: tool0
  striker: {length: 0.12, diameter: 0.02, mass: 0.1}
  contact_point: [-0.01, 0.0, 0.11]  # the side of the ball that meets the box
  contact_pose:
    shoulder_pan_joint: -0.2065
    shoulder_lift_joint: -0.9276
    elbow_joint: 1.6975
    wrist_1_joint: -2.3407
    wrist_2_joint: -1.5708
    wrist_3_joint: -0.2065
  # UR publishes no acceleration limits. This reaches the joints' top speed in 0.3 s.
  swing: {shoulder_pan_joint: 10.5, shoulder_lift_joint: 10.5, elbow_joint: 10.5}
  steering: 0.2  # how far to either side of the lane it may aim
  lag: 0.02  # how far the arm trails its command; an estimate

lane:
  origin: [0.65, 0.05, 0.0]
  heading: 1.5707963
  length: 0.8
  width: 0.3

box:
  size: [0.08, 0.08, 0.04]
  mass: 0.1

targets: {min: 0.11, max: 0.25, tolerance: 0.02}
speeds: {min: 0.3, max: 1.35}  # a UR's default safety settings keep its tool below 1.5 m/s

belief:
  friction: 0.25

hardware:
  controller: scaled_joint_trajectory_controller

# The truth, where a simulated backend stands in for the real world. Only that backend reads it.
world:
  friction: 0.35
  friction_scatter: 0.02
