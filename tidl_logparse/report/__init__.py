"""Pages as HTML: the report, and what a notebook displays."""
