"""The calibrator: from pushes to the friction, the arm's gain and their intervals."""
