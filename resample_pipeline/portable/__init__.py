"""A fitted model as files. An exported model carries this package, and those below it."""
