"""The SQLite store in a project's folder: made whole or not at all, and mended when the folder moves."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import quote
from uuid import uuid4

from filelock import FileLock

from resample_pipeline.output.files import write_whole
from resample_pipeline.tracking.location import SQLITE, Location


def artifact_root(database: Path) -> str:
    return (database.parent / "mlruns").as_uri()


def make_ready(location: Location, create: Callable[[str], object]) -> None:
    """MLflow builds a store in many steps, and neither a race nor an interruption may meet it half made."""
    database, home = location.database, location.home
    assert database
    home.mkdir(parents=True, exist_ok=True)
    with FileLock(home / "store.lock"):
        if not database.exists() or not database.stat().st_size:
            for stale in home.glob("new-*"):
                stale.unlink()
            draft = home / f"new-{uuid4().hex}.db"
            create(SQLITE + quote(draft.as_posix(), safe="/:"))
            draft.replace(database)
        _follow_move(database, home / "artifact_root")


def _follow_move(database: Path, record: Path) -> None:
    """MLflow keeps the absolute path of every run's artifacts."""
    now = artifact_root(database)
    before = record.read_text(encoding="utf-8") if record.exists() else None
    if before == now:
        return
    if before:
        with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
            for table, column in (("experiments", "artifact_location"), ("runs", "artifact_uri")):
                connection.execute(
                    f"UPDATE {table} SET {column} = :now || substr({column}, length(:before) + 1) "
                    f"WHERE substr({column}, 1, length(:before)) = :before",
                    {"now": now, "before": before},
                )
    write_whole(record, now)
