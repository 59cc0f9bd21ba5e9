"""From pushes to an estimate of the world, with intervals."""
