"""The ideas that 09_beyond tries. They are experiments: what proves its worth becomes a setting or a method."""
