"""Running jobs: scheduling, batching, one video's state, and building its timeline."""
