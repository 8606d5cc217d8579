"""Pages as HTML: the report, and what a notebook displays. May import `plot`, `views` and all below them."""
