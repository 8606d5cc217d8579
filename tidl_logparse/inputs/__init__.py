"""From the paths that a user names to the parsed files of one run. May import the grammars and `knowledge`."""
