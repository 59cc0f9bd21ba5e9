"""Tables: from a file's cells, through its headings and numbers, to pushes or time series."""
