"""Work with many runs: listing, filtering, cached results and DataFrames."""
