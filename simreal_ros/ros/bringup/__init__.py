"""Describes the graph of a run, and starts it: from ``ros2 launch``, or else as a supervisor.

``graph.describe`` turns ``Settings`` into a checked ``Graph`` of the nodes in ``node_table``.
``ros2_launch`` holds what the launch file decides, and ``supervisor`` is the launcher of ``simreal
run``. Nothing here imports ROS.
"""
