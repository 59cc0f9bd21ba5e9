"""All that runs on a ROS 2 graph. Only this package imports ROS."""
