"""Describes the graph of a run, and starts it: from ``ros2 launch``, or else as a supervisor.

A ``Graph`` is what both start. ``box_graph.describe`` makes the box task's, from ``Settings`` and
the nodes in ``node_table``. ``ros2_launch`` holds what its launch file decides, and ``supervisor``
is the launcher of ``simreal``. Nothing here imports ROS.
"""
