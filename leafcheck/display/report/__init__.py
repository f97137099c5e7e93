"""The report: in the terminal, as a page and as a table."""
