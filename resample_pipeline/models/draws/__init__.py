"""A model's coefficients, predictions and effects, on all rows and refitted to draws."""
