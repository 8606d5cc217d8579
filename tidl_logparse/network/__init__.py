"""The one model of the compiled network, joined from every file. Findings, tables and analyses all use it.

May import `log`, `inputs` and `knowledge`.
"""
