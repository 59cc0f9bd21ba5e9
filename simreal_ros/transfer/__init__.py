"""From a corrected model to a better policy: environments, predictions and exports."""
