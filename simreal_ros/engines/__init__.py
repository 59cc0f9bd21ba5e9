"""A user's model in a physics engine: its files, its parameters, and rollouts of it."""
