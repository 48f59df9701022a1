"""Which run `last` names. A result that a store did not get must never pass for an older one that it has."""

from contextlib import suppress
from pathlib import Path

from resample_pipeline.errors import ResampleError
from resample_pipeline.tracking.location import HOMES, Location, make_home

KEY = "last"
ELSEWHERE = "elsewhere "  # in place of a run id, and before the result's --out folder if it had one


def forget(uri: str | None, out: Path | None, *, is_tracked: bool) -> None:
    """Tells the stores that `last` could look in from here that there is a newer result. It starts no store."""
    locations = map(Location.of, {None, uri})
    homes = {place.home for place in locations if place.home.exists() or (place.database and place.database.exists())}
    if not is_tracked:
        homes |= set(Path(HOMES).absolute().glob("*/"))
    for home in homes:
        with suppress(OSError):
            make_home(home)
            # Written in place, so that even a full disk leaves no older id.
            (home / "index" / KEY).write_text(f"{ELSEWHERE}{out.absolute() if out else ''}", encoding="utf-8")


def run_id(location: Location) -> str | None:
    """None where no command has left its mark, as in a copy of a project."""
    mark = location.recall(KEY)
    if mark is None or (mark and not mark.startswith(ELSEWHERE)):
        return mark
    out = mark.removeprefix(ELSEWHERE)
    fix = f"Name its folder instead: {out}." if out else "Run it again with tracking on, or name its store with --uri."
    raise ResampleError(
        f"last: the last run here was not tracked in {location}. {fix} For an earlier run, give its id from "
        "`resample-pipeline list runs`."
    )
