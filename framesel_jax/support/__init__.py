"""Utilities for all parts of the package: errors, files, hardware, plug-ins and threads."""
