"""Scripts for a researcher to copy. Run them as `python -m experiments.NAME`."""
