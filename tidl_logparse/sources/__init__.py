"""Files, folders, archives and streams, as named bytes and text."""
