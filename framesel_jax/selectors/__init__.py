"""Selection methods, composed from `core`."""
