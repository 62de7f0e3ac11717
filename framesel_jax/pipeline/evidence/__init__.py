"""The kinds of evidence that measure a video's frames, such as scorers, subtitles and OCR."""
