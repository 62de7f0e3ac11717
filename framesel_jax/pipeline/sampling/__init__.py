"""Sampling, which decides which frames are candidates and which of those are encoded."""
