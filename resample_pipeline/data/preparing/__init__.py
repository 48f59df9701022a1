"""From a table and a config to a data set: roles, missing values, and checks for leaks."""
