"""Painted lesions and rendered leaves, without torch."""
