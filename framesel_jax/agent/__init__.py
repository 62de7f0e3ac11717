"""A folder of videos, served to agents over the Model Context Protocol."""
