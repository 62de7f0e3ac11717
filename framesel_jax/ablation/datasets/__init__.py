"""Reads manifests (files of questions), and defines each built-in benchmark in its own module."""
