"""The scan log: its tables, and how they are written and read."""
