"""Live sources: USB and CSI cameras, video files and streams."""
