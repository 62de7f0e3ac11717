"""Represents the questions that are asked about a video, and splits them into facets."""
