"""A server that lets agents see a folder of videos over the Model Context Protocol."""
