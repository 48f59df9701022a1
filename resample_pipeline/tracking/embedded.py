"""The SQLite store in a project's folder: made whole or not at all, and mended when the folder moves."""

import re
import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from urllib.parse import urlparse
from urllib.request import url2pathname
from uuid import uuid4

from filelock import FileLock

from resample_pipeline.tracking.keys import KIND
from resample_pipeline.tracking.location import Location, make_home, sqlite_uri

ARTIFACTS = "mlruns"
# Where this package puts an experiment's artifacts, or where MLflow does: in a subfolder named by its id.
IN_A_PROJECT = re.compile(rf"(?:file:|/).*/{ARTIFACTS}(?:/(?P<id>\d+))?")
EXPERIMENTS = """SELECT experiment_id, artifact_location FROM experiments WHERE experiment_id IN
    (SELECT experiment_id FROM runs JOIN tags USING (run_uuid) WHERE key = ?)"""
MODEL_PATHS = (
    ("logged_models", "artifact_location"),
    ("model_versions", "storage_location"),
    ("model_versions", "source"),
)


def artifact_root(database: Path) -> str:
    return (database.parent / ARTIFACTS).as_uri()


def local_folder(uri: str) -> Path | None:
    if not uri.startswith("file:"):
        return Path(uri) if Path(uri).is_absolute() else None
    parts = urlparse(uri)
    server = "" if parts.netloc in ("", "localhost") else f"//{parts.netloc}"  # of a shared folder, on Windows
    return Path(server + url2pathname(parts.path))


def make_if_missing(location: Location, create: Callable[[str], object]) -> None:
    """MLflow builds a store in many steps, and neither a race nor an interruption may meet it half made."""
    database, home = location.database, location.home
    assert database
    make_home(home)
    with FileLock(home / "store.lock"):
        if not database.exists() or not database.stat().st_size:
            for stale in home.glob("new-*"):
                stale.unlink()
            draft = home / f"new-{uuid4().hex}.db"
            create(sqlite_uri(draft))
            draft.replace(database)


def follow_move(database: Path) -> None:
    """MLflow keeps absolute paths. Where this package's runs have come along with the store, they are mended."""
    with closing(sqlite3.connect(database, timeout=30)) as connection, connection:
        for experiment, recorded in connection.execute(EXPERIMENTS, [KIND]).fetchall():
            if not (found := IN_A_PROJECT.fullmatch(recorded)):
                continue
            before, now = local_folder(recorded), database.parent / ARTIFACTS / (found["id"] or "")
            if not before or before == now:
                continue
            runs = connection.execute("SELECT run_uuid FROM runs WHERE experiment_id = ?", [experiment]).fetchall()
            moved = [((now / run / "artifacts").as_uri(), run) for (run,) in runs if (now / run).is_dir()]
            connection.executemany("UPDATE runs SET artifact_uri = ? WHERE run_uuid = ?", moved)
            for table, column in MODEL_PATHS if (now / "models").is_dir() else ():
                mended = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(mended, [f"{recorded}/models/", f"{now.as_uri()}/models/"])
            if moved or not (found["id"] or before.exists()):
                connection.execute(
                    "UPDATE experiments SET artifact_location = ? WHERE experiment_id = ?", [now.as_uri(), experiment]
                )
