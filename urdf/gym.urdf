<?xml version="1.0"?>
<!-- A 0.5 m paddle that hangs from a carriage on an overhead rail. The rail runs along x. -->
<robot name="gym">
  <material name="steel"><color rgba="0.55 0.57 0.60 1"/></material>
  <material name="blue"><color rgba="0.12 0.40 0.70 1"/></material>

  <link name="base_link">
    <inertial>
      <mass value="20"/>
      <inertia ixx="1" iyy="1" izz="1" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual name="rail">
      <origin xyz="1.1 0 0.60"/>
      <geometry><box size="3.6 0.04 0.04"/></geometry>
      <material name="steel"/>
    </visual>
    <visual name="post">
      <origin xyz="-0.72 0 0.31"/>
      <geometry><box size="0.04 0.04 0.62"/></geometry>
      <material name="steel"/>
    </visual>
  </link>

  <joint name="carriage" type="prismatic">
    <parent link="base_link"/>
    <child link="carriage_link"/>
    <origin xyz="0 0 0.52"/>
    <axis xyz="1 0 0"/>
    <limit lower="-0.2" upper="2.6" velocity="2.0" effort="2000"/>
  </joint>

  <link name="carriage_link">
    <inertial>
      <mass value="5"/>
      <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.04"/>
      <geometry><box size="0.14 0.08 0.14"/></geometry>
      <material name="blue"/>
    </visual>
  </link>

  <!-- Positive angles swing the head down the lane. -->
  <joint name="swing" type="revolute">
    <parent link="carriage_link"/>
    <child link="paddle"/>
    <axis xyz="0 -1 0"/>
    <limit lower="-1.4" upper="1.4" velocity="13.0" effort="30"/>
  </joint>

  <link name="paddle">
    <inertial>
      <origin xyz="0 0 -0.35"/>
      <mass value="0.8"/>
      <inertia ixx="0.024" iyy="0.024" izz="0.0003" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual name="shaft">
      <origin xyz="0 0 -0.245"/>
      <geometry><cylinder radius="0.008" length="0.49"/></geometry>
      <material name="steel"/>
    </visual>
    <visual name="head">
      <origin xyz="0.005 0 -0.5" rpy="1.5707963 0 0"/>
      <geometry><cylinder radius="0.015" length="0.08"/></geometry>
      <material name="blue"/>
    </visual>
    <!-- Two balls for the head: two contact points, level with the box's centre of mass. -->
    <collision>
      <origin xyz="0.005 0.025 -0.5"/>
      <geometry><sphere radius="0.015"/></geometry>
    </collision>
    <collision>
      <origin xyz="0.005 -0.025 -0.5"/>
      <geometry><sphere radius="0.015"/></geometry>
    </collision>
  </link>

  <!-- A polished head, which does not drag the box upward as it follows through. -->
  <gazebo reference="paddle">
    <mu1>0</mu1>
    <mu2>0</mu2>
  </gazebo>

  <joint name="paddle_tip_mount" type="fixed">
    <parent link="paddle"/>
    <child link="paddle_tip"/>
    <origin xyz="0.02 0 -0.5"/>
  </joint>

  <link name="paddle_tip"/>
</robot>
