"""Parsers from the text of a subtitle file to its cues, one module for each family of formats."""
