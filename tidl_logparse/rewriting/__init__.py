"""Rewrites a float model so that it survives 8 bits. Knows no `Run`, and tries nothing: `accuracy/repair.py` does."""
