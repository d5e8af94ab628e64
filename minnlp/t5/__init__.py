"""T5 itself: its sizes, network, key/value cache, tokenizer and files."""
