"""The ROS 2 nodes, one in each file. Their callbacks convert, call and publish.

Each module names its class as ``NODE``, and is started by its own name. ``bringup.node_table`` says
which of them a run has. The snapshots and the namespace check belong to no run: they look at the
graph, print what they saw and end, for ``bringup.one_off``.
"""
