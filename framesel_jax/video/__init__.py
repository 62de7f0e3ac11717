"""The interface for sources of frames, and readers for video files, image folders and arrays."""
