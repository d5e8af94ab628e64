"""Runs the one model quickly: swaps some of its modules for faster ones, and schedules the work."""
