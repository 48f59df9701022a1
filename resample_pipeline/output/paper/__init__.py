"""The table for a paper: models side by side, as one value that is written as LaTeX, HTML and Markdown."""
