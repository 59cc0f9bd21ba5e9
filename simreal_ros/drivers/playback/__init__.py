"""Plays a table of commands on any arm, for ``simreal record``.

- ``options``: what the user states, and the backends.
- ``setup``: from those, the arm's configuration and the table as a motion.
- ``spline``: the smooth motion through a table's rows.
- ``task``: the guard's task, which checks that motion, and plays it slowly and then in full.
- ``stand_ins`` and ``gazebo_arm``: the simulated arms, which alone know their true values.
"""
