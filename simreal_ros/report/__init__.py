"""Results as people see them: lines of text, plots and the HTML report."""
