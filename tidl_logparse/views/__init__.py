"""What to tell people, as pages of plain text. The terminal, the report and notebooks each draw them.

May import the analyses, `run` and all below it.
"""
