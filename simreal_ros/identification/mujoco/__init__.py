"""Replays and corrects a model in MuJoCo."""
