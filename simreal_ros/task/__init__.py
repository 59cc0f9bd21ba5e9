"""Part of the box task. It holds ``task.pushing``, which the manual offers to Python programs."""
