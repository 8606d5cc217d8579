"""Many runs, as a Parquet dataset."""
