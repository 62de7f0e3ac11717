"""From the text of a subtitle file to its cues, one family of formats to a file."""
