"""Benchmarks, ablations, and the peers they run against. Run as `python -m experiments.NAME`."""
