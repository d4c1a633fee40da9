"""Many runs: listing, filtering, cached results and DataFrames."""
