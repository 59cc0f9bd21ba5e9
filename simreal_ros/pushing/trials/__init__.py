"""The box task's trials: whose turn it is, where the box may be, and how the arm fetches it.

``sequencer`` has the rules that real and simulated arms share, and ``guard`` joins them to the
drivers' safety guard. ``batch`` runs the same trials by the thousand, without an arm.
"""
