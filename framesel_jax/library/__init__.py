"""Finds the videos in a folder, indexes them, and searches them for a text or an image."""
