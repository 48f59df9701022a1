"""A first config for a user's file."""

from collections.abc import Sequence
from pathlib import Path


def write_starter(data: Path, target: str, overrides: Sequence[str], out: Path) -> list[str]:
    """Writes the config, and returns what to tell the user."""
    raise NotImplementedError
