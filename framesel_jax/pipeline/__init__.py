"""The pipeline that takes a video and a question, and returns the picked `Keyframes`."""
