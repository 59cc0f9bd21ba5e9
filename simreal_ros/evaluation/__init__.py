"""What trials show: studies, the gate, comparisons, diagnosis, regression cases and fleets."""
