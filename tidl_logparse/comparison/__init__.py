"""Two or more runs side by side: the pairing of layers, the diff, and the gates. May import `run` and all below it."""
