"""Unattended scanning: drop folders, leaves before a camera, and the scan log."""
