"""Whole benchmarks: resumable batches, score stores, and sweeps over settings."""
