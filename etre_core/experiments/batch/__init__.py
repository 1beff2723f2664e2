"""`etre run` and `etre html`: training many runs, here or on a cluster, and rendering the notebooks."""
