"""A job's estimates: standard errors and intervals from draws, or p-values from permutations."""
