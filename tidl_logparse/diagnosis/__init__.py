"""What happened in a compile: its passes, its verdict, and what went wrong."""
