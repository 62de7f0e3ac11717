"""Shows a selection of frames as a PNG overview or an HTML report, and saves it to a folder."""
