"""The frame selection methods, which are built from the functions in `core`."""
