"""Feeds recorded frame selections to an unmodified lmms-eval."""
