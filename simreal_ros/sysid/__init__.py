"""System identification: fits a model to a recording, and validates it on held-out trials."""
