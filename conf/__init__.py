"""Hydra config groups. Each file's first line is what `resample-pipeline list` shows."""
