"""What the log says of each bench."""
