"""Watches a working robot for drift from its model, and names what changed.

``balance`` turns commands and states into linear equations, and ``detector`` finds a change in
them. ``refit`` turns that into values and a new correction. ``watcher`` runs the three on a stream,
and replays it in the model. ``session`` feeds it recordings or messages, and writes its files.
"""
