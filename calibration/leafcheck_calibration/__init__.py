"""Healthy leaves in, a profile out. Runs on the device, without torch."""
