"""What a run shows about the robot."""
