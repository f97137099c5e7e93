"""Entries, corrections and notes between devices and a collector."""
