<?xml version="1.0"?>
<!-- A Universal Robots UR5e with a bare flange. Lengths, masses and limits are the published ones,
     and joints and frames are named as by UR's ROS 2 driver. Each link is drawn as cylinders.
     The lengths are nominal: a real arm's own calibration differs slightly. -->
<robot name="ur5e">
  <material name="steel"><color rgba="0.70 0.72 0.74 1"/></material>
  <material name="blue"><color rgba="0.49 0.68 0.80 1"/></material>

  <link name="base_link">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="4.0"/>
      <inertia ixx="0.00443" iyy="0.00443" izz="0.0072" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.05"/>
      <geometry><cylinder radius="0.0755" length="0.1"/></geometry>
      <material name="steel"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.05"/>
      <geometry><cylinder radius="0.0755" length="0.1"/></geometry>
    </collision>
  </link>

  <joint name="shoulder_pan_joint" type="revolute">
    <parent link="base_link"/>
    <child link="shoulder_link"/>
    <origin xyz="0 0 0.1625" rpy="0 0 3.1415926536"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2831853" upper="6.2831853" velocity="3.1415927" effort="150"/>
  </joint>

  <link name="shoulder_link">
    <inertial>
      <origin xyz="0 -0.00193 -0.02561"/>
      <mass value="3.761"/>
      <inertia ixx="0.010267" iyy="0.010267" izz="0.00666" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.004"/>
      <geometry><cylinder radius="0.06" length="0.136"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.004"/>
      <geometry><cylinder radius="0.06" length="0.136"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 -0.037 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.075"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 -0.037 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.06" length="0.075"/></geometry>
    </collision>
  </link>

  <joint name="shoulder_lift_joint" type="revolute">
    <parent link="shoulder_link"/>
    <child link="upper_arm_link"/>
    <origin xyz="0 0 0" rpy="1.5707963268 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2831853" upper="6.2831853" velocity="3.1415927" effort="150"/>
  </joint>

  <link name="upper_arm_link">
    <inertial>
      <origin xyz="-0.2125 0 0.11336"/>
      <mass value="8.058"/>
      <inertia ixx="0.015107" iyy="0.133886" izz="0.133886" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.142"/>
      <geometry><cylinder radius="0.061" length="0.136"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.142"/>
      <geometry><cylinder radius="0.061" length="0.136"/></geometry>
    </collision>
    <visual>
      <origin xyz="-0.2125 0 0.138" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.054" length="0.425"/></geometry>
      <material name="steel"/>
    </visual>
    <collision>
      <origin xyz="-0.2125 0 0.138" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.054" length="0.425"/></geometry>
    </collision>
    <visual>
      <origin xyz="-0.425 0 0.135"/>
      <geometry><cylinder radius="0.061" length="0.15"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="-0.425 0 0.135"/>
      <geometry><cylinder radius="0.061" length="0.15"/></geometry>
    </collision>
  </link>

  <joint name="elbow_joint" type="revolute">
    <parent link="upper_arm_link"/>
    <child link="forearm_link"/>
    <origin xyz="-0.425 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-3.1415927" upper="3.1415927" velocity="3.1415927" effort="150"/>
  </joint>

  <link name="forearm_link">
    <inertial>
      <origin xyz="-0.2422 0 0.0265"/>
      <mass value="2.846"/>
      <inertia ixx="0.004095" iyy="0.031209" izz="0.031209" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 0.009"/>
      <geometry><cylinder radius="0.059" length="0.102"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 0.009"/>
      <geometry><cylinder radius="0.059" length="0.102"/></geometry>
    </collision>
    <visual>
      <origin xyz="-0.1961 0 0.007" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.04" length="0.3922"/></geometry>
      <material name="steel"/>
    </visual>
    <collision>
      <origin xyz="-0.1961 0 0.007" rpy="0 1.5707963268 0"/>
      <geometry><cylinder radius="0.04" length="0.3922"/></geometry>
    </collision>
    <visual>
      <origin xyz="-0.3922 0 0.005"/>
      <geometry><cylinder radius="0.04" length="0.11"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="-0.3922 0 0.005"/>
      <geometry><cylinder radius="0.04" length="0.11"/></geometry>
    </collision>
  </link>

  <joint name="wrist_1_joint" type="revolute">
    <parent link="forearm_link"/>
    <child link="wrist_1_link"/>
    <origin xyz="-0.3922 0 0.1333"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2831853" upper="6.2831853" velocity="3.1415927" effort="28"/>
  </joint>

  <link name="wrist_1_link">
    <inertial>
      <origin xyz="0 -0.01634 -0.0018"/>
      <mass value="1.37"/>
      <inertia ixx="0.00256" iyy="0.00256" izz="0.002194" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.037"/>
      <geometry><cylinder radius="0.04" length="0.074"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.037"/>
      <geometry><cylinder radius="0.04" length="0.074"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0.001 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.04" length="0.111"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0.001 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.04" length="0.111"/></geometry>
    </collision>
  </link>

  <joint name="wrist_2_joint" type="revolute">
    <parent link="wrist_1_link"/>
    <child link="wrist_2_link"/>
    <origin xyz="0 -0.0997 0" rpy="1.5707963268 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2831853" upper="6.2831853" velocity="3.1415927" effort="28"/>
  </joint>

  <link name="wrist_2_link">
    <inertial>
      <origin xyz="0 0.01634 -0.0018"/>
      <mass value="1.3"/>
      <inertia ixx="0.00256" iyy="0.00256" izz="0.002194" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.023"/>
      <geometry><cylinder radius="0.04" length="0.047"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.023"/>
      <geometry><cylinder radius="0.04" length="0.047"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 -0.002 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.04" length="0.111"/></geometry>
      <material name="blue"/>
    </visual>
    <collision>
      <origin xyz="0 -0.002 0" rpy="1.5707963268 0 0"/>
      <geometry><cylinder radius="0.04" length="0.111"/></geometry>
    </collision>
  </link>

  <joint name="wrist_3_joint" type="revolute">
    <parent link="wrist_2_link"/>
    <child link="wrist_3_link"/>
    <origin xyz="0 0.0996 0" rpy="-1.5707963268 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.2831853" upper="6.2831853" velocity="3.1415927" effort="28"/>
  </joint>

  <link name="wrist_3_link">
    <inertial>
      <origin xyz="0 0 -0.001159"/>
      <mass value="0.365"/>
      <inertia ixx="9.89e-05" iyy="9.89e-05" izz="0.0001321" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual>
      <origin xyz="0 0 -0.026"/>
      <geometry><cylinder radius="0.04" length="0.04"/></geometry>
      <material name="steel"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.026"/>
      <geometry><cylinder radius="0.04" length="0.04"/></geometry>
    </collision>
    <visual>
      <origin xyz="0 0 -0.003"/>
      <geometry><cylinder radius="0.0315" length="0.006"/></geometry>
      <material name="steel"/>
    </visual>
    <collision>
      <origin xyz="0 0 -0.003"/>
      <geometry><cylinder radius="0.0315" length="0.006"/></geometry>
    </collision>
  </link>

  <!-- The middle of the flange, with z pointing out of it. -->
  <joint name="tool0_mount" type="fixed">
    <parent link="wrist_3_link"/>
    <child link="tool0"/>
  </joint>

  <link name="tool0"/>
</robot>
