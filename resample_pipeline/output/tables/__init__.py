"""A result's tables as cells of text, for the terminal, a notebook and the report to lay out."""
