"""Arrays in, frozen values out: metrics, curves, intervals, selection and estimates."""
