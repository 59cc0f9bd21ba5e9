"""Describes the graph of a run, and starts it where ROS launch is not installed."""
