"""The names of this package's tags, and users' names as keys that MLflow takes."""

import hashlib
import re
from collections import Counter
from collections.abc import Iterable

KIND = "resample.kind"  # job or sweep
ANSWER, WARNINGS, REUSES = "resample.answer", "resample.warnings", "resample.reuses"
REPRODUCES, VERDICT = "resample.reproduces", "resample.verdict"
PARENT, DESCRIPTION = "mlflow.parentRunId", "mlflow.note.content"
MOST_KEY_LETTERS = 200
UNSAFE = re.compile(r"[^\w. -]|\.(?=\.)|^\.")


def safe_keys(names: Iterable[str]) -> dict[str, str]:
    """MLflow refuses most symbols in a key. Names that would then collide get a hash of their row."""
    keys = {name: UNSAFE.sub("_", name)[:MOST_KEY_LETTERS].strip().rstrip(".") or "_" for name in names}
    uses = Counter(keys.values())
    return {name: key if uses[key] == 1 or key == name else f"{key}-{_short_hash(name)}" for name, key in keys.items()}


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:6]
