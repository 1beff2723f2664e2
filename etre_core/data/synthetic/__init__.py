"""Invented data: the demo corpus, generated sentences, and stories that a language model wrote."""
