"""The folder of an exported model. A new model takes the place of an earlier one, and of no other file."""

import os
import shutil
from pathlib import Path

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.files import write_whole
from resample_pipeline.output.out_folder import check_closed, manifest_line, unchanged_files

MANIFEST = ".model.sha256"  # the files that an export wrote, as `sha256sum` lists them
LAST = "MLmodel"  # there is none while the files are a mixture


def place_model(draft: Path, folder: Path) -> None:
    if (folder / "result.json").exists():
        raise ResampleError(f"--out: {folder} holds a run's result. Give the model a folder of its own.")
    try:
        _exchange(draft, folder)
    except OSError as error:
        raise ResampleError(f"--out: {folder} cannot be written: {error.strerror or error}.") from None


def _exchange(draft: Path, folder: Path) -> None:
    fresh = sorted(path.relative_to(draft).as_posix() for path in draft.rglob("*") if path.is_file())
    earlier = unchanged_files(folder, MANIFEST) if (folder / MANIFEST).exists() else []
    if taken := [name for name in fresh if name not in earlier and os.path.lexists(folder / name)]:
        raise ResampleError(
            f"--out: {folder / taken[0]} is not as an earlier export wrote it, and would be overwritten. Move it, or "
            "choose another folder."
        )
    check_closed(folder, earlier)
    for name in fresh:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
    listed = "".join(manifest_line(draft, name) for name in fresh)
    # Should the exchange be cut short, the files of both are known.
    write_whole(folder / MANIFEST, listed + "".join(manifest_line(folder, name) for name in earlier))
    for name in sorted(earlier, key=LAST.__ne__):
        (folder / name).unlink()
    for name in sorted(fresh, key=LAST.__eq__):
        shutil.copyfile(draft / name, folder / name)
    write_whole(folder / MANIFEST, listed)
