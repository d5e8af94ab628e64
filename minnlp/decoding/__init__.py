"""Choosing output tokens, for any encoder-decoder. Nothing here knows T5."""
