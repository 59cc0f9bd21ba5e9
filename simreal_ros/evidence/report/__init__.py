"""One offline page on a run, for a lead to read in a minute."""
