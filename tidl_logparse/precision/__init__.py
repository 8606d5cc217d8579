"""Mixed precision: what a 16-bit list widens, its cost, measured errors, and the list to suggest.

May import `run` and all below it.
"""
