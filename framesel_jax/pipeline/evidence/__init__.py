"""What can be known about a frame, one kind to a file."""
