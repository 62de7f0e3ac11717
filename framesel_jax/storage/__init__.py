"""Everything on disk: the cache, stores, manifests and other data files."""
