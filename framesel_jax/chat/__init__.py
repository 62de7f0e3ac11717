"""Sends selected frames to a multimodal language model, and reads its reply."""
