"""Paths as users type them, and files that others may be reading."""

import os
from pathlib import Path
from uuid import uuid4


def users_path(typed: str | os.PathLike[str]) -> Path:
    """With a leading ~ as the home folder. `Path.expanduser` would raise for a name such as ~$sales.xlsx."""
    return Path(os.path.expanduser(typed))  # noqa: PTH111


def write_whole(path: Path, text: str) -> None:
    """A reader meets the old text or the new, and never a part."""
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{uuid4().hex}")
    try:
        draft.write_text(text, encoding="utf-8")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
