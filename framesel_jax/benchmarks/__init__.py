"""The data sets, one to a file: their columns, their prompts and how they are scored."""
