"""The ROS 2 nodes. Only this package imports rclpy; its callbacks convert, call and publish."""
