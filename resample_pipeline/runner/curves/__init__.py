"""A job under a split scheme: its curve, intervals, selection and assessment."""
