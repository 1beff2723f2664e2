"""How 14_language_models asks a language model about pairs of events, and keeps its answers."""
