"""Replays and corrects a model in Gazebo."""
