"""What is said and written in a video: reading it, and matching a question against it."""
