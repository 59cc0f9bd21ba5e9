"""The ROS 2 nodes, one in each file. Their callbacks convert, call and publish."""
