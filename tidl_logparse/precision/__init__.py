"""Mixed precision: what a 16-bit list widens, its cost, measured errors, and lists that need no simulation.

May import `run` and all below it.
"""
