"""What the package keeps on disk: the caches, score stores and output folders."""
