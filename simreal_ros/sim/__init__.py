"""Simulated stand-ins for the real world. Only this package reads the true values."""
