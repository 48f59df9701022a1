"""A folder that is shared with the user. New files take the place of those written earlier, and of no others."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar

from resample_pipeline.paths import write_whole


@dataclass(frozen=True)
class SharedFolder:
    """Its refusals are OSErrors, as the disk's own are."""

    path: Path
    inputs: Sequence[Path] = ()  # which stay, even if they were written here earlier

    writer: ClassVar[str]  # what writes here, for messages
    manifest: ClassVar[str]  # the file that lists what was written, as `sha256sum` does
    last: ClassVar[str]  # the file that marks a whole set, and is absent while two sets are mixed

    @contextmanager
    def replacing(self) -> Iterator[Path]:
        """Gives an empty folder, whose files are moved in once the block has written them all."""
        self.path.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".draft-", dir=self.path) as temporary:
            yield (draft := Path(temporary))
            fresh = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
            earlier = self.replaceable(fresh)
            listed = "".join(_manifest_line(draft, name) for name in fresh)
            # Should the exchange be cut short, the files of both sets are known.
            both = listed + "".join(_manifest_line(self.path, name) for name in earlier)
            write_whole(self.path / self.manifest, both)
            self._exchange(earlier, fresh, draft)
            write_whole(self.path / self.manifest, listed)

    def replaceable(self, wanted: Iterable[str]) -> list[str]:
        """The earlier files that may go. It raises if another file has one of the `wanted` names."""
        written = self._listed() if (self.path / self.manifest).exists() else self._without_manifest()
        earlier = [name for name in written if not self._is_input(self.path / name)]
        for name in earlier:
            _check_closed(self.path / name)
        for name in sorted({*wanted} - {*earlier}):
            if os.path.lexists(path := self.path / name):
                what = "this run's input" if self._is_input(path) else f"not as an earlier {self.writer} wrote it"
                raise FileExistsError(f"{path} is {what}, and would be overwritten. Move it, or choose another folder")
        return earlier

    def _exchange(self, earlier: list[str], fresh: list[str], draft: Path) -> None:
        for name in fresh:
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
        for name in sorted(earlier, key=lambda name: name != self.last):
            (self.path / name).unlink()
        for name in sorted(fresh, key=lambda name: name == self.last):
            (draft / name).replace(self.path / name)
        for emptied in sorted({parent for name in earlier for parent in Path(name).parents[:-1]}, reverse=True):
            with suppress(OSError):
                (self.path / emptied).rmdir()

    def _listed(self) -> list[str]:
        """The files in the manifest that nobody has changed since."""
        text = (self.path / self.manifest).read_text(encoding="utf-8", errors="replace")
        lines = set(text.splitlines(keepends=True))
        names = {line.rstrip("\n").partition("  ")[2] for line in lines}
        return [name for name in names if is_plain_file(self.path, name) and _manifest_line(self.path, name) in lines]

    def _without_manifest(self) -> list[str]:
        """The files that are known by other means to have been written earlier."""
        return []

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(given.exists() and path.samefile(given) for given in self.inputs)


def is_plain_file(folder: Path, name: str) -> bool:
    """Within the folder, and reached through no link."""
    path = folder.resolve() / name
    return path.is_file() and path.resolve() == path and path.is_relative_to(folder.resolve())


def _check_closed(path: Path) -> None:
    """Windows cannot remove a file that another program has open, nor rename it to its own name."""
    try:
        path.rename(path)
    except PermissionError:
        raise PermissionError(f"{path} cannot be replaced. If another program has it open, close it") from None


def _manifest_line(folder: Path, name: str) -> str:
    with (folder / name).open("rb") as file:
        return f"{hashlib.file_digest(file, 'sha256').hexdigest()}  {name}\n"
