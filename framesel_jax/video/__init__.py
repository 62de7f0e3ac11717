"""Sources of frames: the interface, and readers for files."""
