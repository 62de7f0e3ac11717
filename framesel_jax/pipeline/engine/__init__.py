"""The engine that runs jobs: scheduling, batching, each video's state, and its timeline."""
