"""Many runs, as a Parquet dataset. May import `tables` and all below it."""
