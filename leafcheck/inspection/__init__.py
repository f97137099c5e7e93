"""A `Frame` in, a `Result` out: find the leaves, measure them, and judge."""
