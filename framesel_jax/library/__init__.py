"""A folder of videos: finding them, indexing them, and searching them."""
