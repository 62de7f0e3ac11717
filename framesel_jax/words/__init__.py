"""Reads a video's subtitles, speech and on-screen text, and matches questions against them."""
