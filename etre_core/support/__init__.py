"""Plumbing: files, the cache, checkpoints, hardware, and progress. None of it is public."""
