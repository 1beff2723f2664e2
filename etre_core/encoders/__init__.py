"""Turns a batch of tokens into hidden states: loading, freezing, adapters, cached states and fast arithmetic."""
