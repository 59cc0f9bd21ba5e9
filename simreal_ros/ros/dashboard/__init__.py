"""The live page of a run, without ROS: its status, who may command it, and the web server.

The dashboard node feeds a ``RunMonitor``, which keeps a ``RunStatus``. The ``PageServer`` sends
that to the page in ``static``, with the words of ``guidance`` and the shapes of ``solids``.
"""
