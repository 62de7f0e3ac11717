"""Which frames are candidates, and which of them are encoded. One mode to a file."""
