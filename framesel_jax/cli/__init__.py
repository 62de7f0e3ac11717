"""The `framesel` command: one module for each subcommand."""
