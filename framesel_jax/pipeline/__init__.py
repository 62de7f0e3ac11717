"""The path from a video and a question to `Keyframes`."""
