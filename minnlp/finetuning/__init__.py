"""T5's training tasks, for the one trainer."""
