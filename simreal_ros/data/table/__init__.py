"""Reads tables: from a file's cells, through its headings and numbers, to series or results."""
