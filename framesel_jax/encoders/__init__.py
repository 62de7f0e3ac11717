"""Flax ports of the image-text models, their checkpoints and their preprocessing."""
