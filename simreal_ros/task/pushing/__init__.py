"""Slow pushing with feedback: short strokes that bring the box to a pose.

``pushing.Pushing`` runs the loop. It asks ``search`` for a sequence of pushes, by the ``mechanics``
of the box and within the arm's ``workspace``. ``motion`` turns the first of them into a ``stroke``
of the arm, and ``bias`` learns from where the box ends up.
"""
