"""Drives a real arm for any task, with a safety guard between every policy and the motors.

Start at ``guard``, the state machine that takes each request or refuses it. It works through:

- ``arm``: the protocol of whatever moves the joints, implemented in ``servo`` and ``ros2_control``.
- ``task``: what a task adds, such as interlocks and trials. By default it adds nothing.
- ``motions`` and ``clearance``: the checks of a motion's speed, and of its height over the table.
- ``mover``: plays a checked motion, and stops an arm that does not follow it.
- ``homing``: the arm's own slow moves, to its home pose and back to where it may lie limp.

``operator`` holds the commands and the prompts of the person at the arm, ``readiness`` refuses an
arm whose zeros or shapes are not known, and ``emulator`` stands in for the servos.
"""
