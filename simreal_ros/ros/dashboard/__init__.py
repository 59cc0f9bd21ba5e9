"""The live page of a run, without ROS: its status, who may command it, and the web server.

The dashboard node feeds a ``RunMonitor``, which keeps a ``RunStatus``. The ``PageServer`` sends
that to the page in ``static``, with the words of ``guidance``. The box task extends it with
``box_monitor`` and the shapes of ``solids``, and the user's own task with ``task_monitor``.
"""
