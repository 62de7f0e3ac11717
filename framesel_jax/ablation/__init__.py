"""Runs selectors on whole benchmarks: resumable batches, score stores, and sweeps over settings."""
