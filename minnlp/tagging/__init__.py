"""Taggers and the role labeller: words → features → encoder → softmax or CRF. Start at naive.py."""
