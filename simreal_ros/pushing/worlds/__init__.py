"""The simulated worlds. Only this package reads the true values."""
