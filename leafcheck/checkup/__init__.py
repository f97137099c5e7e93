"""What `leafcheck doctor` finds out about this device."""
