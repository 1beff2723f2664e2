"""The public corpora: a reader for each, their download, and the catalog that finds a corpus by name or path."""
