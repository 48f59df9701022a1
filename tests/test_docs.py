"""The manual's commands, configs and programs run as they are written, and print what it shows."""

import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from resample_pipeline.cli import status_of

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.DOTALL | re.MULTILINE)
FILE_NAME = re.compile(r"# (\S+\.(?:yaml|py))\n")
TRACKED_PAGES = {"tracking", "export"}  # the others run with tracking=off, which changes no number

# How each example starts that a page cannot run, and what stands in for it.
NOT_RUN = {
    "pytest": "this suite",
    "python benchmarks": "timings, which no test holds",
    "python -m benchmarks": "studies of many minutes",
    'eval "$(_RESAMPLE_PIPELINE_COMPLETE': "nothing: it is click's, and needs a shell",
    "resample-pipeline ui": "tracking/test_server.py",
    "mlflow models serve": "export/test_mlflow.py",
    "curl": "export/test_mlflow.py",
    "dask": "test_cluster.py",
    "resample-pipeline run execution.engine=dask": "test_cluster.py",
    "from dask_jobqueue": "nothing: it needs SLURM",
    "[project.entry-points": "test_entry_points.py",
    "table ─": "nothing: it is a diagram",
}


def text_of(page):
    return page.read_text(encoding="utf-8")


def examples(page):
    """Each block with its language, and each line of a shell's block on its own."""
    for language, body in BLOCK.findall(text_of(page)):
        for example in body.splitlines() if language == "sh" else [body]:
            yield language, example.removeprefix("uv run ")


def is_within(shown, printed):
    """Spacing, line breaks and rules aside. An ellipsis stands for anything."""
    parts = (re.escape(re.sub(r"[\s─]", "", part)) for part in shown.split("…"))
    return re.search(".*?".join(parts), re.sub(r"[\s─]", "", printed))


def run_command(line, page):
    program, *words = shlex.split(line, comments=True)
    if program == "python":
        subprocess.run([sys.executable, *words], check=True)
        return
    assert program == "resample-pipeline"
    if words[0] == "run" and page.stem not in TRACKED_PAGES:
        words.append("tracking=off")
    assert status_of(words) == 0, line


def write_file(body, page):
    """A config that no command of the page names is run here."""
    path = Path(FILE_NAME.match(body)[1])
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(body, encoding="utf-8")
    if path.suffix == ".yaml" and "conf" not in path.parts and f"run {path}" not in text_of(page):
        run_command(f"resample-pipeline run {path}", page)


@pytest.mark.parametrize("page", [page for page in PAGES if any(examples(page))], ids=lambda page: page.stem)
def test_a_page_runs_in_order_from_an_empty_folder(page, tmp_path, monkeypatch, capsys, request):
    monkeypatch.chdir(tmp_path)
    if page.stem in TRACKED_PAGES:
        shutil.copy(request.getfixturevalue("blank_store"), tmp_path)
    printed, names = "", {"__name__": "example"}
    for language, body in examples(page):
        if body.startswith(tuple(NOT_RUN)):
            continue
        if FILE_NAME.match(body):
            write_file(body, page)
        elif language == "python":
            exec(body, names)
        elif language == "sh":
            run_command(body, page)
        else:
            assert language == "text", f"Nothing runs this block:\n{body}"
            assert is_within(body, printed), printed
        printed += "".join(capsys.readouterr())


def test_every_exception_is_in_use():
    bodies = [body for page in PAGES for _, body in examples(page)]
    assert [start for start in NOT_RUN if not any(body.startswith(start) for body in bodies)] == []


def anchors(page):
    headings = re.findall(r"^#+ (.*)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text_of(page)):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"


def test_the_manual_shows_every_experiment():
    """tests/test_experiments.py runs them."""
    shown = {name for page in PAGES for name in re.findall(r"experiment=([a-z]\w+)", text_of(page))}
    assert shown == {path.stem for path in (ROOT / "experiments").glob("*.yaml")}
