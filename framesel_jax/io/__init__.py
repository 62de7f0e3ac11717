"""Reading and writing: videos, the cache, manifests and score stores."""
