"""Feeding recorded keyframes to an unmodified lmms-eval."""
