"""A run as people see it: lines of text, plots and the HTML report."""
