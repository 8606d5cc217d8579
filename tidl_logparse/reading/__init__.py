"""From the paths that a user names to the records of one run."""
