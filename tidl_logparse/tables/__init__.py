"""Records to DataFrames: the schema declares each column once, and a builder makes each table's rows."""
