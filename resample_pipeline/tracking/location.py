"""Where runs are kept. Finding that out needs no MLflow, which is slow to import."""

import hashlib
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from resample_pipeline.errors import ResampleError

SQLITE = "sqlite:///"
SECRETS = re.compile(r"(?<=://)(?P<login>[^/\s]*|[^/\s:]*:\S*)@|\?(?P<query>\S*=\S*)")


@dataclass(frozen=True, repr=False)
class Location:
    uri: str
    database: Path | None  # of an embedded store

    @classmethod
    def of(cls, uri: str | None) -> Self:
        uri = uri or os.environ.get("MLFLOW_TRACKING_URI") or SQLITE + "mlflow.db"
        if uri.startswith(SQLITE):
            typed = uri.removeprefix(SQLITE)
            database = Path(typed if Path(typed).parent.exists() else unquote(typed)).expanduser().absolute()
            return cls(SQLITE + quote(database.as_posix(), safe="/:"), database)
        if uri.startswith("file:") or not re.match(r"databricks|[a-z][\w+]*://", uri):
            raise ResampleError(
                "tracking.uri: this, or MLFLOW_TRACKING_URI, must be a server such as http://localhost:5000 or a "
                "database such as sqlite:///runs.db."
            )
        return cls(uri, None)

    @property
    def option(self) -> str:
        """What a later command must be given to find this store."""
        if str(self) == str(self.of(None)):
            return ""
        return f' --uri "{SQLITE + self.database.as_posix() if self.database else self}"'

    def __str__(self) -> str:
        """Without credentials."""
        return str(self.database) if self.database else SECRETS.sub("", self.uri)

    def scrubbed(self, text: str) -> str:
        """`text` without this location's credentials, wherever a library has put them."""
        for found in SECRETS.finditer(self.uri):
            secrets = re.split("[:&]", found["login"] or found["query"] or "", maxsplit=1)
            for secret in filter(None, [found[0], secrets[-1], unquote(secrets[-1])]):
                text = text.replace(secret, "" if secret == found[0] else "***")
        return text

    @property
    def home(self) -> Path:
        """The folder for this store's outbox, journals and index of finished jobs."""
        if self.database:
            return self.database.parent / ".resample" / self.database.name
        return Path(".resample").absolute() / hashlib.sha256(str(self).encode()).hexdigest()[:12]

    def remember(self, key: str, run_id: str) -> None:
        from resample_pipeline.output.files import write_whole

        write_whole(self.home / "index" / key, run_id)

    def recall(self, key: str) -> str | None:
        """The id of the run that was last logged from this folder under `key`."""
        path = self.home / "index" / key
        return path.read_text(encoding="utf-8") if path.exists() else None
