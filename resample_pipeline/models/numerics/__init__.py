"""The arithmetic that the families share, on whole blocks of resamples."""
