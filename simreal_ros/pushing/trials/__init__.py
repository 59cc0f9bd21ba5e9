"""The trial loop: whose turn it is, where the box may be, and how the arm fetches it."""
