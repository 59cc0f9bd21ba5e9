<?xml version="1.0"?>
<!-- One Dynamixel XM430-W210 (28.5 x 46.5 x 34 mm, 77 rpm and 3 N m at 12 V), shaft up, with a
     light 0.4 m paddle that sweeps just above the table. -->
<robot name="paddle">
  <material name="black"><color rgba="0.12 0.12 0.12 1"/></material>
  <material name="blue"><color rgba="0.12 0.40 0.70 1"/></material>

  <link name="base_link">
    <inertial>
      <mass value="0.082"/>
      <inertia ixx="2e-5" iyy="2e-5" izz="2e-5" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="-0.012 0 0.017"/>
      <geometry><box size="0.0465 0.0285 0.034"/></geometry>
      <material name="black"/>
    </visual>
  </link>

  <joint name="swing" type="revolute">
    <parent link="base_link"/>
    <child link="paddle"/>
    <origin xyz="0 0 0.04"/>
    <axis xyz="0 0 1"/>
    <limit lower="-1.6" upper="1.6" velocity="8.06" effort="3.0"/>
  </joint>

  <link name="paddle">
    <inertial>
      <origin xyz="0.23 0 0"/>
      <mass value="0.06"/>
      <inertia ixx="5e-6" iyy="0.001" izz="0.001" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual name="shaft">
      <origin xyz="0.2 -0.015 0.006"/>
      <geometry><box size="0.42 0.01 0.01"/></geometry>
      <material name="blue"/>
    </visual>
    <visual name="head">
      <origin xyz="0.4 -0.015 -0.02"/>
      <geometry><sphere radius="0.015"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0.4 -0.015 -0.02"/>
      <geometry><sphere radius="0.015"/></geometry>
    </collision>
  </link>

  <gazebo reference="paddle">
    <mu1>0</mu1>
    <mu2>0</mu2>
  </gazebo>

  <joint name="paddle_tip_mount" type="fixed">
    <parent link="paddle"/>
    <child link="paddle_tip"/>
    <origin xyz="0.4 0 -0.02"/>
  </joint>

  <link name="paddle_tip"/>
</robot>
