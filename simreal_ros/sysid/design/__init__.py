"""Experiment design: the motion of an arm from which ``identify`` learns most.

``designer.design`` opens the ``arm`` and its ``shapes``, and settles the ``envelope`` of limits. It
then alternates a ``search`` in a quick ``surrogate`` with a ``rehearsal`` in full physics, and
predicts the intervals from the motion's ``information``.
"""
