"""Architectures, training and clustering. Needs the `train` extra."""
