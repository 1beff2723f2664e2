"""Plumbing: files, the cache, checkpoints, hardware, progress, and loading encoders. None of it is public."""
