"""`python -m framesel_jax` is the `framesel` command."""

from framesel_jax.cli.main import main

main()
