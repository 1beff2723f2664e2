"""Event temporal relation extraction: the library under the notebooks."""
