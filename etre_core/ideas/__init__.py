"""The ideas that notebook 09 tries. They are experiments: what proves its worth becomes a setting or a method."""
