"""A result as a folder of files: what `--out` writes, and what MLflow keeps as artifacts."""
