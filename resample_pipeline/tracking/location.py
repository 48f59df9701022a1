"""Where runs are kept. Finding that out needs no MLflow, which is slow to import."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from resample_pipeline.paths import users_path, write_whole

SQLITE = "sqlite:///"
HOMES = ".resample"
EMBEDDED = re.compile(r"sqlite(?:\+pysqlite)?:///(?!:memory:|file:)(?P<path>.+?)(?P<query>\?\w+=[^/]*)?")
SECRETS = re.compile(r"(?:(?<=://)|^(?!.*://))(?P<login>[^/\s]*|[^/\s:]*:\S*)@|\?(?P<query>\S*=\S*)")


@dataclass(frozen=True, repr=False)
class Location:
    given: str
    database: Path | None = None  # of an embedded store
    query: str = ""  # its options

    @classmethod
    def of(cls, uri: str | None) -> Self:
        """Whether anything but a SQLite file is a store is for MLflow and its plugins to say."""
        uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or SQLITE + "mlflow.db"
        if not (found := EMBEDDED.fullmatch(uri)):
            return cls(uri)
        typed = found["path"]
        database = users_path(typed if Path(typed).parent.exists() else unquote(typed)).absolute()
        return cls(uri, database, found["query"] or "")

    @property
    def uri(self) -> str:
        """As MLflow must be given it."""
        return sqlite_uri(self.database) + self.query if self.database else self.given

    @property
    def option(self) -> str:
        """What a later command must be given to find this store."""
        if str(self) == str(self.of(None)):
            return ""
        return f' --uri "{SQLITE + self.database.as_posix() if self.database else self}"'

    def __str__(self) -> str:
        """Without credentials."""
        return str(self.database) if self.database else SECRETS.sub("", self.given)

    def scrubbed(self, text: str) -> str:
        """`text` without this location's credentials, wherever a library has put them."""
        for found in SECRETS.finditer(self.given):
            secrets = re.split("[:&]", found["login"] or found["query"] or "", maxsplit=1)
            for secret in filter(None, [found[0], secrets[-1], unquote(secrets[-1])]):
                text = text.replace(secret, "" if secret == found[0] else "***")
        return text

    @property
    def home(self) -> Path:
        """The folder for this store's outbox, journals and index of finished jobs."""
        if self.database:
            return self.database.parent / HOMES / self.database.name
        return Path(HOMES).absolute() / hashlib.sha256(str(self).encode()).hexdigest()[:12]

    def remember(self, key: str, run_id: str) -> None:
        write_whole(self.home / "index" / key, run_id)

    def recall(self, key: str) -> str | None:
        """The id of the run that was last logged from this folder under `key`."""
        path = self.home / "index" / key
        return path.read_text(encoding="utf-8") if path.exists() else None


def make_home(home: Path) -> None:
    (home / "index").mkdir(parents=True, exist_ok=True)
    if not (ignored := home.parent / ".gitignore").exists():
        ignored.write_text("*\n")


def sqlite_uri(database: Path) -> str:
    """SQLAlchemy 2.1 escapes a path and 2.0 does not, so the one that is installed must write it."""
    from sqlalchemy.engine import URL, make_url

    uri = URL.create("sqlite", database=database.as_posix()).render_as_string()
    if make_url(uri).database != database.as_posix():
        raise ValueError("this SQLAlchemy cannot open a path with a question mark. Rename the folder, or install 2.1")
    return uri
