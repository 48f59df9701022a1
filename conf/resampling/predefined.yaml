# The folds that a column names; key: column
name: predefined
