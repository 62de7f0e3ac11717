"""Showing frames to a language model."""
