"""The run folder, and the cache that runs share."""
