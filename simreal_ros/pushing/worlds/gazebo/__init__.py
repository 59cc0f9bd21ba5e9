"""The task in Gazebo: its world file, its camera, and gz-sim stepped in this process."""
