"""An arm behind a ros2_control ``joint_trajectory_controller``. Nothing here imports ROS."""
