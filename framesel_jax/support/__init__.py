"""What any part of the package may need: errors, files, hardware, plug-ins and threads."""
