"""The compiled network: its layers, joined by id from every file, and their graph."""
