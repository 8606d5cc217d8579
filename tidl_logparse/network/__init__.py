"""The one model of the compiled network, merged from every file. Findings, tables and analyses all use it.

May import `log`, `inputs` and `knowledge`.
"""
