"""However a command ends, the store stays usable, and no run is marked finished that is not."""

import json
import signal
import sys
from pathlib import Path

import pytest

import resample_pipeline as rp
from resample_pipeline.actions import sweep

SWEEP = ["run", "small.yaml", "model=baseline,linear,knn"]
KILLED_IN = """
import os, signal, {module}
original = {module}.{name}
def die_at_call(*arguments, calls=[], **options):
    calls.append(1)
    if len(calls) == {call}:
        os.kill(os.getpid(), getattr(signal, "SIGKILL", signal.SIGTERM))
    return original(*arguments, **options)
{module}.{name} = die_at_call
"""


def states(runs):
    return [run.info.status for run in runs]


def assert_whole(runs):
    assert set(states(runs)) == {"FINISHED"}
    for run in runs:
        stored = json.loads(Path("mlruns", run.info.run_id, "artifacts", "result.json").read_text(encoding="utf-8"))
        assert stored["run_id"] == run.info.run_id
        assert all(job["run_id"] for job in stored["runs"])
    assert not list(Path(".resample/mlflow.db/outbox").glob("*/"))


def upset(monkeypatch, label, event):
    run_job = sweep.run_job
    monkeypatch.setattr(sweep, "run_job", lambda job, pool: event() if job.label == label else run_job(job, pool))


def test_a_failed_job_does_not_stop_a_sweep(project, cli, logged, monkeypatch):
    with monkeypatch.context() as patch:
        upset(patch, "knn", lambda: 1 / 0)
        done = cli("run", "small.yaml", "model=knn,baseline,linear")
    assert done.status == 1
    assert "Failed: knn: ZeroDivisionError" in done.err
    assert states(logged()) == ["FAILED", "FAILED", "FINISHED", "FINISHED"]
    mended = rp.run("small.yaml", "model=knn,baseline,linear")
    assert [run.status for run in mended.runs] == ["done", "reused", "reused"]
    assert (logged()[0].info.status, logged()[0].data.params["selected"]) == ("FINISHED", "knn")


def test_a_job_that_is_refused_midway_leaves_no_run(project, cli, logged, monkeypatch):
    def refuse(job, pool):
        raise rp.ResampleError("model: no point can be fitted.")

    monkeypatch.setattr(sweep, "run_job", refuse)
    assert "no point" in cli("run", "small.yaml").refusal
    assert not logged()


def test_ctrl_c_keeps_the_finished_jobs(project, cli, logged, monkeypatch):
    with monkeypatch.context() as patch:
        upset(patch, "knn", lambda: signal.raise_signal(signal.SIGINT))
        assert cli(*SWEEP).status == 130
    assert states(logged()) == ["KILLED", "FINISHED", "FINISHED"]
    assert "was cut short" in cli("reproduce", logged()[0].info.run_id).refusal
    assert [run["status"] for run in cli(*SWEEP, "--json").json["runs"]] == ["reused", "reused", "done"]
    assert len(logged()) == 4
    assert_whole(logged())


@pytest.mark.parametrize(
    ("module", "name", "call", "reused"),
    [
        ("resample_pipeline.actions.sweep", "run_job", 3, 2),
        ("mlflow", "MlflowClient.log_artifacts", 2, 3),
        ("mlflow", "MlflowClient.set_terminated", 4, 3),
    ],
)
def test_a_kill_loses_no_finished_job(project, cli, launch, logged, module, name, call, reused):
    assert launch(*SWEEP, before=KILLED_IN.format(module=module, name=name, call=call)).wait() != 0
    assert states(logged()).count("FINISHED") == (call - 1 if module == "mlflow" else 0)
    done = cli(*SWEEP)
    assert f"Reused {reused} of 3 jobs" in done.err
    assert "that an earlier run had kept on disk" in done.err
    assert len(logged()) == 4
    assert_whole(logged())


def test_four_commands_at_once_on_a_store_whose_making_was_killed(folder, launch, logged):
    half_made = KILLED_IN.format(module="alembic.operations", name="Operations.create_table", call=3)
    assert launch("run", "small.yaml", before=half_made).wait() != 0
    assert not Path("mlflow.db").exists()
    commands = [launch("run", "small.yaml", f"seeds={seed}") for seed in range(1, 5)]
    errors = [command.communicate()[1] for command in commands]
    assert [command.returncode for command in commands] == [0] * 4, errors
    assert sorted(run.data.params["seeds"] for run in logged()) == [f"[{seed}]" for seed in range(5)]
    assert_whole(logged())
    assert not list(folder.rglob("new-*"))


@pytest.mark.skipif(sys.platform == "win32", reason="it limits the size of files through setrlimit")
@pytest.mark.parametrize(
    ("most_bytes", "status", "message"), [(300, 1, "could not all be saved"), (40_000, 0, "kept in")]
)
def test_a_full_disk_still_shows_the_results(project, cli, launch, logged, most_bytes, status, message):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({most_bytes}, {most_bytes}))"
    command = launch(*SWEEP, "--json", before=f"import sys; sys.dont_write_bytecode = True; {limit}")
    out, err = command.communicate()
    assert (command.returncode, message in err, "Traceback" in err) == (status, True, False), err
    assert json.loads(out)["best"]["member"] == "knn"
    assert "FINISHED" not in states(logged())
    assert cli(*SWEEP).status == 0
    assert len(logged()) == 4
    assert_whole(logged())


def test_a_damaged_outbox_stops_nothing(project, cli):
    (left := Path(".resample/mlflow.db/outbox/left")).mkdir(parents=True)
    (left / "000000.json").write_text("{")
    done = cli("run", "small.yaml", "--json")
    assert done.json["run_id"]
    assert "could not be logged" in done.err


def test_a_file_that_is_no_store_is_left_alone_and_the_results_kept(folder, cli):
    Path("mlflow.db").write_text("my notes")
    done = cli("run", "small.yaml")
    assert "Selected degree=2" in done.out
    assert "The results are kept in" in done.err
    assert Path("mlflow.db").read_text() == "my notes"
