"""From a video and a question to keyframes: sampling, encoding, caching and selecting."""
