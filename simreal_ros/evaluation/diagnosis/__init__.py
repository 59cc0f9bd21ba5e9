"""Which gap between the simulator and the recorded trials costs the most."""
