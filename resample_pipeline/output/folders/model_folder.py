"""The folder of an exported model."""

import shutil
from pathlib import Path

from resample_pipeline.errors import ResampleError
from resample_pipeline.output.folders.exchange import SharedFolder


class ModelFolder(SharedFolder):
    writer, manifest, last = "export", ".model.sha256", "MLmodel"

    def write(self, model: Path) -> None:
        """A copy of the files in `model`."""
        if (self.path / "result.json").exists():
            raise ResampleError(f"--out: {self.path} holds a run's result. Give the model a folder of its own.")
        try:
            with self.replacing() as draft:
                shutil.copytree(model, draft, dirs_exist_ok=True)
        except OSError as error:
            raise ResampleError(f"--out: {self.path} cannot be written: {error.strerror or error}.") from None
