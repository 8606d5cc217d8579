"""What to tell people, as pages of plain text. The terminal, the report and notebooks each draw them."""
