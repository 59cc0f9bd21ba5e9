"""The Gazebo simulator: its world file, its camera, and gz-sim stepped in this process."""
