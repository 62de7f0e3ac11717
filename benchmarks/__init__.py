"""Measurements of speed and memory, each beside a peer. docs/figures.md has their results."""
