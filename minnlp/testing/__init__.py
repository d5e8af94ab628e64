"""Shows, on a user's own machine, that a model behaves as it does in transformers."""
