"""Runs the one model quickly: swaps its leaves for faster ones, and schedules the work."""
