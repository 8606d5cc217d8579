"""A run as DataFrames. The schema declares each column once, and a builder makes each table's rows.

May import `network` and all that it may import.
"""
