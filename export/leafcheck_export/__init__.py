"""A trained run in, a checked int8 model file out."""
