"""Later rows, read and lagged as the run's own were."""
