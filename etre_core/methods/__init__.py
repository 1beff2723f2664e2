"""A short file a method. Each takes its teacher or its keys as arguments, and knows nothing of the run store."""
