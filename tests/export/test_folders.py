"""The exported folder: what it may replace, and what loading it may do."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import skops.io

import resample_pipeline as rp

TREE = Path("model/data/model/model.json")


@pytest.fixture
def exported(folder, cli):
    cli("run", "small.yaml", "tracking=off", "--out=result")
    assert cli("export", "result", "--out=model").status == 0


def edit(**changes):
    TREE.write_text(json.dumps(json.loads(TREE.read_text()) | changes))


@pytest.mark.usefixtures("exported")
class TestAnExportedModel:
    def test_needs_no_data_no_store_and_none_of_its_code(self, cli):
        shutil.copy("rows.csv", "new.csv")
        before = cli("predict", "result", "new.csv").out
        Path("rows.csv").unlink()
        shutil.rmtree("result")
        shutil.rmtree("model/code")
        assert cli("predict", "model", "new.csv").out == before != ""
        assert not Path("mlflow.db").exists()

    def test_takes_only_settings_for_reading(self, cli):
        Path("new.csv").write_text("x\n1\n-99\n")
        rows = cli("predict", "model", "new.csv", "data.read.gaps=[-99]", "--json").json
        assert rows[1]["prediction"] != rp.load("model").predict("new.csv").prediction[1]
        assert "data.read" in cli("predict", "model", "new.csv", "model.grid.degree=1").refusal

    def test_replaces_only_its_own_files(self, cli):
        Path("model/notes.txt").write_text("mine")
        assert cli("export", "result", "model.grid.degree=1", "--out=model").status == 0
        assert Path("model/notes.txt").read_text() == "mine"
        assert "degree" not in cli("predict", "model", "rows.csv").out
        Path("model/requirements.txt").write_text("mine")
        assert "requirements.txt" in cli("export", "result", "--out=model").refusal
        assert Path("model/requirements.txt").read_text() == "mine"
        assert "cannot be written" in cli("export", "result", "--out=rows.csv").refusal
        assert "result" in cli("export", "result", "--out=result").refusal

    def test_of_an_untracked_run_cannot_be_registered(self, cli):
        assert "not tracked" in cli("export", "result", "--out=other", "--register=cars").refusal

    def test_is_refused_in_a_later_format_or_damaged(self, cli):
        edit(format=99)
        assert "Upgrade" in cli("predict", "model", "rows.csv").refusal
        TREE.write_text("{")
        assert "cannot be read" in cli("predict", "model", "rows.csv").refusal
        TREE.unlink()
        assert "holds no model" in cli("predict", "model", "rows.csv").refusal

    def test_may_name_nothing_but_a_models_parts(self):
        for tree in (
            ["name", "builtins:print"],
            ["name", "resample_pipeline.models.fitted:Path"],
            ["name", "resample_pipeline.data.reading.files:read_file"],
            ["method", ["array", "0"], "tofile"],
        ):
            edit(model=tree)
            with pytest.raises(rp.ResampleError, match="is no part of a model"):
                rp.load("model")
        skops.io.dump([print], TREE.with_name("estimators.skops"))
        edit(estimators="estimators.skops")
        with pytest.raises(rp.ResampleError, match="print is no part of an estimator"):
            rp.load("model")


@pytest.mark.parametrize("model", sorted(Path(__file__).with_name("stored").glob("*/")), ids=lambda path: path.name)
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_a_stored_model_predicts_as_it_did(model):
    """These folders are never made again. A change that breaks one needs a way to read the old format."""
    want = pd.read_csv(model / "predicted.csv")
    got = rp.load(model).predict(model / "new.csv")
    pd.testing.assert_frame_equal(got[[*want]], want, rtol=1e-9, check_dtype=False, check_categorical=False)
