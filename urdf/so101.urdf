<?xml version="1.0"?>
<!-- The SO-101, from the dimensions, masses and limits that TheRobotStudio/SO-ARM100 publishes.
     Zero is the middle of each joint's range, as LeRobot calibrates it: upper arm up, forearm
     level. The velocity limit is the STS3215's unloaded 45 rpm at 12 V. The moving jaw is not
     driven and is left out; the side of the fixed jaw strikes. -->
<robot name="so101">
  <material name="yellow"><color rgba="0.95 0.78 0.15 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0.02 0 0.03"/>
      <mass value="0.147"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.02 0 0.03"/>
      <geometry><box size="0.10 0.09 0.06"/></geometry>
      <material name="yellow"/>
    </visual>
  </link>

  <joint name="shoulder_pan" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0.0388 0 0.0624"/>
    <axis xyz="0 0 -1"/>
    <limit lower="-1.92" upper="1.92" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="shoulder_link">
    <inertial>
      <origin xyz="0.015 0 0.03"/>
      <mass value="0.1"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.015 0 0.03"/>
      <geometry><box size="0.07 0.05 0.07"/></geometry>
      <material name="yellow"/>
    </visual>
  </link>

  <joint name="shoulder_lift" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0.0304 0 0.0542"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.745" upper="1.745" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="upper_arm_link">
    <inertial>
      <origin xyz="0.01 0 0.056"/>
      <mass value="0.103"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.01 0 0.056"/>
      <geometry><box size="0.04 0.05 0.135"/></geometry>
      <material name="yellow"/>
    </visual>
  </link>

  <joint name="elbow_flex" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="lower_arm_link"/>
    <origin xyz="0.028 0 0.1126"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.69" upper="1.69" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="lower_arm_link">
    <inertial>
      <origin xyz="0.067 0 0"/>
      <mass value="0.104"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.067 0 0"/>
      <geometry><box size="0.155 0.05 0.03"/></geometry>
      <material name="yellow"/>
    </visual>
  </link>

  <joint name="wrist_flex" type="revolute">
    <parent link="lower_arm_link"/>
    <child link="wrist_link"/>
    <origin xyz="0.1349 0 0.0052"/>
    <axis xyz="0 1 0"/>
    <limit lower="-1.658" upper="1.658" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="wrist_link">
    <inertial>
      <origin xyz="0.03 0 0"/>
      <mass value="0.079"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.03 0 0"/>
      <geometry><box size="0.07 0.045 0.035"/></geometry>
      <material name="yellow"/>
    </visual>
  </link>

  <joint name="wrist_roll" type="revolute">
    <parent link="wrist_link"/>
    <child link="gripper_link"/>
    <origin xyz="0.0611 0 0"/>
    <axis xyz="-1 0 0"/>
    <limit lower="-2.74" upper="2.84" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="gripper_link">
    <inertial>
      <origin xyz="0.049 0 -0.004"/>
      <mass value="0.099"/>
      <inertia ixx="1e-4" iyy="1e-4" izz="1e-4" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0.049 0 -0.004"/>
      <geometry><box size="0.098 0.02 0.025"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision>
      <origin xyz="0.0981 0 -0.0079"/>
      <geometry><sphere radius="0.01"/></geometry>
    </collision>
  </link>

  <gazebo reference="gripper_link">
    <mu1>0</mu1>
    <mu2>0</mu2>
  </gazebo>

  <joint name="jaw_tip_mount" type="fixed">
    <parent link="gripper_link"/>
    <child link="jaw_tip"/>
    <origin xyz="0.0981 0.01 -0.0079"/>
  </joint>

  <link name="jaw_tip"/>
</robot>
