<?xml version="1.0"?>
<!-- The SO-101, from the dimensions, inertias and limits that TheRobotStudio/SO-ARM100 publishes.
     At zero the upper arm points up and the forearm is level. The velocity limit is the STS3215's
     unloaded 45 rpm at 12 V. Each jaw is a row of boxes that follows its taper. The fixed one
     strikes, so its round back edges and tip are there too. -->
<robot name="so101">
  <material name="yellow"><color rgba="0.95 0.78 0.15 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0.0137 0 0.0335"/>
      <mass value="0.147"/>
      <inertia ixx="114.7e-6" iyy="136.1e-6" izz="130.4e-6" ixy="0" ixz="5e-6" iyz="0"/>
    </inertial>
    <visual name="foot">
      <origin xyz="0.0211 0 0.0058"/>
      <geometry><box size="0.087 0.111 0.0164"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="foot">
      <origin xyz="0.0211 0 0.0058"/>
      <geometry><box size="0.087 0.111 0.0164"/></geometry>
    </collision>
    <visual name="column">
      <origin xyz="-0.003 0 0.0418"/>
      <geometry><box size="0.056 0.051 0.0556"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="column">
      <origin xyz="-0.003 0 0.0418"/>
      <geometry><box size="0.056 0.051 0.0556"/></geometry>
    </collision>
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
      <origin xyz="0.0308 0 0.0253"/>
      <mass value="0.1"/>
      <inertia ixx="83.8e-6" iyy="81e-6" izz="24e-6" ixy="0" ixz="-1.2e-6" iyz="0"/>
    </inertial>
    <visual name="shoulder">
      <origin xyz="0.019 0.001 0.009"/>
      <geometry><box size="0.062 0.054 0.11"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="shoulder">
      <origin xyz="0.019 0.001 0.009"/>
      <geometry><box size="0.062 0.054 0.11"/></geometry>
    </collision>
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
      <origin xyz="0.0084 0 0.0898"/>
      <mass value="0.103"/>
      <inertia ixx="147.3e-6" iyy="142.5e-6" izz="40.8e-6" ixy="0" ixz="-19.8e-6" iyz="0"/>
    </inertial>
    <visual name="upper_arm">
      <origin xyz="0.00025 0.00175 0.059"/>
      <geometry><box size="0.0245 0.0675 0.142"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="upper_arm">
      <origin xyz="0.00025 0.00175 0.059"/>
      <geometry><box size="0.0245 0.0675 0.142"/></geometry>
    </collision>
    <visual name="elbow_servo">
      <origin xyz="0.0155 0 0.1125"/>
      <geometry><box size="0.045 0.04 0.025"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="elbow_servo">
      <origin xyz="0.0155 0 0.1125"/>
      <geometry><box size="0.045 0.04 0.025"/></geometry>
    </collision>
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
      <origin xyz="0.0981 0 0.0032"/>
      <mass value="0.104"/>
      <inertia ixx="28.7e-6" iyy="145.3e-6" izz="159.8e-6" ixy="-1.3e-6" ixz="-7.4e-6" iyz="0"/>
    </inertial>
    <visual name="forearm">
      <origin xyz="0.0665 0.002 0.0015"/>
      <geometry><box size="0.157 0.064 0.033"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="forearm">
      <origin xyz="0.0665 0.002 0.0015"/>
      <geometry><box size="0.157 0.064 0.033"/></geometry>
    </collision>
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
      <origin xyz="0.0386 0.0098 0"/>
      <mass value="0.079"/>
      <inertia ixx="25.4e-6" iyy="21e-6" izz="36.8e-6" ixy="-3.6e-6" ixz="0" iyz="0"/>
    </inertial>
    <visual name="wrist">
      <origin xyz="0.027 0.004 0.002"/>
      <geometry><box size="0.078 0.062 0.036"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="wrist">
      <origin xyz="0.027 0.004 0.002"/>
      <geometry><box size="0.078 0.062 0.036"/></geometry>
    </collision>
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
      <origin xyz="0.0252 0 0"/>
      <mass value="0.087"/>
      <inertia ixx="34.5e-6" iyy="43.4e-6" izz="27.5e-6" ixy="0" ixz="5.7e-6" iyz="0"/>
    </inertial>
  </link>

  <!-- With the wrist's roll at zero, the gripper is twisted by 2.8°. -->
  <joint name="fixed_jaw_mount" type="fixed">
    <parent link="gripper_link"/>
    <child link="fixed_jaw_link"/>
    <origin xyz="0 0 0" rpy="0.0487 0 0"/>
  </joint>

  <link name="fixed_jaw_link">
    <visual name="housing">
      <origin xyz="0.0185 0 -0.0025"/>
      <geometry><box size="0.037 0.048 0.065"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="housing">
      <origin xyz="0.0185 0 -0.0025"/>
      <geometry><box size="0.037 0.048 0.065"/></geometry>
    </collision>
    <visual name="root">
      <origin xyz="0.0435 -0.00025 -0.023"/>
      <geometry><box size="0.013 0.0225 0.016"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="root">
      <origin xyz="0.0435 -0.00025 -0.023"/>
      <geometry><box size="0.013 0.0225 0.016"/></geometry>
    </collision>
    <visual name="lower">
      <origin xyz="0.0575 -0.0004 -0.01915"/>
      <geometry><box size="0.015 0.0172 0.0117"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="lower">
      <origin xyz="0.0575 -0.0004 -0.01915"/>
      <geometry><box size="0.015 0.0172 0.0117"/></geometry>
    </collision>
    <visual name="middle">
      <origin xyz="0.07475 -0.0004 -0.0148"/>
      <geometry><box size="0.0195 0.0142 0.0064"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="middle">
      <origin xyz="0.07475 -0.0004 -0.0148"/>
      <geometry><box size="0.0195 0.0142 0.0064"/></geometry>
    </collision>
    <visual name="upper">
      <origin xyz="0.0895 -0.0004 -0.0122"/>
      <geometry><box size="0.01 0.0118 0.0046"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="upper">
      <origin xyz="0.0895 -0.0004 -0.0122"/>
      <geometry><box size="0.01 0.0118 0.0046"/></geometry>
    </collision>
    <visual name="pad">
      <origin xyz="0.097 -0.0004 -0.0102"/>
      <geometry><box size="0.005 0.0092 0.0046"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="pad">
      <origin xyz="0.097 -0.0004 -0.0102"/>
      <geometry><box size="0.005 0.0092 0.0046"/></geometry>
    </collision>
    <visual name="right_back">
      <origin xyz="0.0705 -0.0057 -0.0221" rpy="0 1.2223 0.0798"/>
      <geometry><cylinder radius="0.003" length="0.04803"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="right_back">
      <origin xyz="0.0705 -0.0057 -0.0221" rpy="0 1.2223 0.0798"/>
      <geometry><cylinder radius="0.003" length="0.04803"/></geometry>
    </collision>
    <visual name="left_back">
      <origin xyz="0.0705 0.0049 -0.0221" rpy="0 1.2223 -0.0798"/>
      <geometry><cylinder radius="0.003" length="0.04803"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="left_back">
      <origin xyz="0.0705 0.0049 -0.0221" rpy="0 1.2223 -0.0798"/>
      <geometry><cylinder radius="0.003" length="0.04803"/></geometry>
    </collision>
    <visual name="tip">
      <origin xyz="0.0998 -0.0004 -0.011"/>
      <geometry><cylinder radius="0.0046" length="0.0062"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="tip">
      <origin xyz="0.0998 -0.0004 -0.011"/>
      <geometry><cylinder radius="0.0046" length="0.0062"/></geometry>
    </collision>
  </link>

  <joint name="gripper" type="revolute">
    <parent link="fixed_jaw_link"/>
    <child link="moving_jaw_link"/>
    <origin xyz="0.0234 0 0.0202"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-0.174" upper="1.745" velocity="4.71" effort="2.9"/>
  </joint>

  <link name="moving_jaw_link">
    <inertial>
      <origin xyz="0.03 0 -0.0016"/>
      <mass value="0.012"/>
      <inertia ixx="1.9e-6" iyy="5.3e-6" izz="6.6e-6" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual name="hinge">
      <origin xyz="0.005 0 0"/>
      <geometry><box size="0.03 0.048 0.02"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="hinge">
      <origin xyz="0.005 0 0"/>
      <geometry><box size="0.03 0.048 0.02"/></geometry>
    </collision>
    <visual name="lower">
      <origin xyz="0.039 0 -0.00115"/>
      <geometry><box size="0.038 0.018 0.0143"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="lower">
      <origin xyz="0.039 0 -0.00115"/>
      <geometry><box size="0.038 0.018 0.0143"/></geometry>
    </collision>
    <visual name="upper">
      <origin xyz="0.065 0 -0.00465"/>
      <geometry><box size="0.014 0.013 0.0113"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="upper">
      <origin xyz="0.065 0 -0.00465"/>
      <geometry><box size="0.014 0.013 0.0113"/></geometry>
    </collision>
    <visual name="pad">
      <origin xyz="0.077 0 -0.00865"/>
      <geometry><box size="0.01 0.008 0.0073"/></geometry>
      <material name="yellow"/>
    </visual>
    <collision name="pad">
      <origin xyz="0.077 0 -0.00865"/>
      <geometry><box size="0.01 0.008 0.0073"/></geometry>
    </collision>
  </link>

  <!-- The jaw's back edge meets the top of the box. This point is below that, near the tip. -->
  <joint name="jaw_edge_mount" type="fixed">
    <parent link="fixed_jaw_link"/>
    <child link="jaw_edge"/>
    <origin xyz="0.1 -0.011 -0.018"/>
  </joint>

  <link name="jaw_edge"/>

  <!-- The very end of the fixed jaw. -->
  <joint name="jaw_point_mount" type="fixed">
    <parent link="fixed_jaw_link"/>
    <child link="jaw_point"/>
    <origin xyz="0.1044 -0.0004 -0.01"/>
  </joint>

  <link name="jaw_point"/>

  <!-- For rigs that strike with the side of the outstretched gripper. -->
  <joint name="jaw_tip_mount" type="fixed">
    <parent link="gripper_link"/>
    <child link="jaw_tip"/>
    <origin xyz="0.0981 0.01 -0.0079"/>
  </joint>

  <link name="jaw_tip"/>
</robot>
