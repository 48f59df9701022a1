"""Against a real MLflow server, which `ui` starts, and in a real browser."""

import base64
import json
import shutil
import socket
import subprocess
import sys
import time
from contextlib import chdir, closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import permutations
from pathlib import Path
from threading import Thread
from types import SimpleNamespace
from urllib.parse import urlparse

import pytest
from mlflow import MlflowClient
from playwright.sync_api import expect, sync_playwright

import resample_pipeline as rp
from resample_pipeline.actions import sweep

ALPHAS = [0.01, 3.0, 250.0]
BROWSER = shutil.which("chromium") or shutil.which("chromium-browser")
NO_NETWORK = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
SECRET = "s3cr%40t"


@pytest.fixture(scope="module")
def server(tmp_path_factory, blank_store):
    home = tmp_path_factory.mktemp("served %20")
    shutil.copy(blank_store, home)
    config = {
        "data": "auto",
        "model": {"name": "ridge", "grid": {"alpha": ALPHAS}},
        "uncertainty": {"name": "bootstrap", "draws": 200},
        "plots": {"show": ["curve", "splits"]},
    }
    with chdir(home):
        results = rp.run(config, "resampling=loocv,kfold", out="out")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    command = [sys.executable, "-m", "resample_pipeline", "ui", f"--port={port}"]
    with subprocess.Popen(command, cwd=home, stdout=subprocess.PIPE, text=True) as ui:
        try:
            links = dict(ui.stdout.readline().split() for _ in range(2))
            yield SimpleNamespace(home=home, port=port, links=links, results=results)
        finally:
            ui.terminate()


@pytest.fixture
def relay(server):
    """In front of the server. It asks for a password, and is dead once `requests_left` is used up."""

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            front.requests_left -= 1
            if front.requests_left < 0:
                return
            given = self.headers.get("Authorization", "").removeprefix("Basic ")
            if base64.b64decode(given) != b"ann:s3cr@t":
                self.send_error(401)
                return
            if front.forbidden and front.forbidden in self.path:
                self.send_error(403, "Read only")
                return
            time.sleep(front.delays.pop() if front.delays else 0)
            with closing(HTTPConnection("127.0.0.1", server.port)) as back:
                back.request(self.command, self.path, body, {"Content-Type": "application/json"})
                answer = back.getresponse()
                self.send_response(answer.status)
                self.end_headers()
                self.wfile.write(answer.read())

        do_POST = do_PUT = do_GET  # noqa: N815

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Relay) as front:
        front.requests_left, front.uri = float("inf"), f"http://ann:{SECRET}@127.0.0.1:{front.server_port}"
        front.forbidden, front.delays = None, []
        Thread(target=front.serve_forever, args=[0.02], daemon=True).start()
        yield front
        front.shutdown()


def assert_no_secret(texts, *folders):
    files = [path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()]
    assert not any(b"s3cr" in content for content in [*files, *(text.encode() for text in texts)])


def test_a_server_logs_reuses_and_gives_back_and_no_secret_gets_out(folder, cli, relay, server):
    words = ["run", "small.yaml", "name=remote", "model=linear,knn", f"tracking.uri='{relay.uri}'", "--out", "out"]
    outcomes = [
        cli(*words),
        cli(*words),
        cli("show", *words[1:-2]),
        cli("compare", "last", "--uri", relay.uri),
        cli("predict", "last", "rows.csv", "--uri", relay.uri),
        cli("ui", "--uri", relay.uri),
    ]
    assert [outcome.status for outcome in outcomes] == [0] * 6
    assert "Reused 2 of 2" in outcomes[1].err
    assert not Path("mlflow.db").exists()
    wrong = cli("run", "small.yaml", f"tracking.uri='{relay.uri.replace('ann', 'bob')}'").refusal
    assert "401" in wrong
    assert_no_secret([wrong, *(outcome.out + outcome.err for outcome in outcomes)], folder, server.home)


@pytest.mark.parametrize("uri", ["http://ann:s3cret@127.0.0.1:{}", "postgresql://ann:s3cret@127.0.0.1:{}/runs"])
def test_an_unreachable_server_is_refused_before_the_work(folder, cli, monkeypatch, uri):
    monkeypatch.delattr("resample_pipeline.actions.sweep.Sweep._computed")
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", uri.format(unused.getsockname()[1]))
        message = cli("run", "small.yaml").refusal
    assert "tracking=off" in message
    assert ("refused" if uri.startswith("http") else "psycopg") in message
    assert_no_secret([message], folder)


@pytest.mark.parametrize("forbidden", ["experiments/create", "runs/create", "mlflow-artifacts"])
@pytest.mark.parametrize("models", ["linear", "linear,knn"])
def test_no_permission_to_write_is_refused_before_the_work(folder, cli, relay, monkeypatch, forbidden, models):
    monkeypatch.delattr(sweep, "run_job")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.uri)
    relay.forbidden = forbidden
    message = cli("run", "small.yaml", f"name=no {forbidden}", f"model={models}").refusal
    assert "403" in message
    assert_no_secret([message], folder)


def test_no_permission_to_save_a_view_costs_only_the_view(folder, cli, relay, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.uri)
    relay.forbidden = "set-experiment-tag"
    done = cli("run", "small.yaml", "name=no view")
    assert (done.status, "403" in done.err, cli("ui").status) == (0, False, 0)


def test_a_lone_job_is_one_run_on_a_server(folder, relay, logged, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.uri)
    first, again = (rp.run("small.yaml", "name=lone") for _ in range(2))
    experiment = next(run.info.experiment_id for run in logged() if run.info.run_id == first.run_id)
    (run,) = [run for run in logged() if run.info.experiment_id == experiment]
    assert (run.info.run_id, run.info.status, run.info.run_name) == (again.run_id, "FINISHED", first.runs[0].label)


def test_a_slow_server_is_waited_for_as_long_as_the_user_says(folder, cli, relay, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.uri)
    relay.delays = [4.5]
    assert cli("list", "runs").status == 0
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_TIMEOUT", "1")
    relay.delays = [2]
    assert "timed out. To wait longer, set MLFLOW_HTTP_REQUEST_TIMEOUT" in cli("run", "small.yaml").refusal


def test_a_failed_handshake_is_named(folder, cli, relay):
    assert "SSL" in cli("run", "small.yaml", f"tracking.uri='{relay.uri.replace('http', 'https')}'").refusal


def test_last_is_not_another_folders_run(folder, cli, relay):
    assert "no finished runs of this folder" in cli("reproduce", "last", "--uri", relay.uri).refusal


@pytest.mark.parametrize("requests", [0, 5])
def test_what_a_dying_server_missed_is_logged_by_the_next_run(folder, cli, relay, logged, monkeypatch, requests):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", relay.uri)
    run_job = sweep.run_job

    def while_it_dies(job, pool):
        relay.requests_left = requests
        return run_job(job, pool)

    with monkeypatch.context() as patch:
        patch.setattr(sweep, "run_job", while_it_dies)
        done = cli("run", "small.yaml", f"name=dying{requests}", "model=linear,knn", "--out", "out")
    assert (done.status, done.err.count("The results are kept in")) == (0, 1)
    assert Path("out/report.html").exists()
    assert_no_secret([done.err], folder)
    relay.requests_left = float("inf")
    assert "Logged 3 results" in cli("run", "small.yaml").err
    runs = [run for run in logged() if run.data.params.get("name") == f"dying{requests}"]
    assert [run.info.status for run in runs] == ["FINISHED"] * 3
    assert rp.compare(runs[0].info.run_id).best.run_id == runs[2].info.run_id


def test_a_taken_port_is_refused(server, cli, monkeypatch):
    monkeypatch.chdir(server.home)
    assert "is taken" in cli("ui", "--port", server.port).refusal


@pytest.fixture
def browsing():
    """A new browser's page, and the requests for other hosts that it was refused."""
    if not BROWSER:
        pytest.skip("no Chromium is on PATH")
    outside = []
    expect.set_options(timeout=60_000)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=BROWSER, args=NO_NETWORK) as browser,
    ):
        page = browser.new_page(viewport={"width": 2400, "height": 1500})
        page.route(
            lambda url: urlparse(url).hostname not in ("127.0.0.1", None),
            lambda route: (outside.append(route.request.url), route.abort()),
        )
        yield page, outside


def lines_of(chart, count):
    """Each line's x values and y values, once `count` are drawn."""
    expect(chart.locator(".scatterlayer .trace").nth(count - 1)).to_be_attached()
    lines = chart.evaluate("plot => plot.data.filter(line => line.x?.length).map(line => [line.x, line.y])")
    return {(*x, *y) for x, y in lines}


@pytest.mark.needs("mlflow>=3.19")
def test_the_view_and_the_artifacts_of_a_remote_server_in_a_browser(folder, cli, server, browsing, monkeypatch):
    page, _ = browsing
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address := f"http://127.0.0.1:{server.port}")
    job = ["small.yaml", "name=proxied", "resampling.k=3", "assessment.method=auto"]
    rp.run(*job, "model=linear,ridge")
    links = dict(line.rsplit(maxsplit=1) for line in cli("ui").out.splitlines())
    ridge, knn = rp.run(*job, "model=ridge,knn").runs
    grid = {"max_depth": [1, 2, 4], "min_samples_leaf": [1, 20]}
    words = [f"model.grid.{key}={values}" for key, values in grid.items()]
    (tree,) = rp.run(*job, "model=sklearn", "model.estimator=sklearn.tree.DecisionTreeRegressor", *words).runs
    stored = MlflowClient(address).get_run(ridge.run_id).info
    assert (ridge.status, stored.artifact_uri.partition(":")[0]) == ("reused", "mlflow-artifacts")

    page.goto(links["Curves:"])
    for key, other in permutations(grid):
        chart = page.locator(".js-plotly-plot").filter(has_text=f"grid/{key}")
        values = [point.value for point in tree.curve if point.params[other] == tree.selected.params[other]]
        assert lines_of(chart, 1) == {(*grid[key], *values)}

    runs = json.dumps([ridge.run_id, knn.run_id])
    page.goto(f'{address}/#/compare-runs?runs={runs}&experiments=["{stored.experiment_id}"]')
    plot = page.locator(".js-plotly-plot").filter(has_text="assessed/mse")
    first_numbers = plot.evaluate("plot => plot.data[0].dimensions.at(-1).values")
    assert first_numbers == [ridge.assessment.value, knn.assessment.value]

    page.goto(f"{address}/#/runs/{ridge.run_id}")
    expect(page.get_by_text("Reused from")).to_be_visible()
    page.goto(f"{address}/#/experiments/{stored.experiment_id}/runs/{ridge.run_id}/artifacts/report.html")
    expect(page.frame_locator("iframe").locator("body")).to_contain_text("Selected alpha=")


@pytest.mark.needs("mlflow>=3.19")
def test_the_links_and_the_report_in_a_browser(server, browsing, tmp_path):
    runs, (page, outside) = server.results.runs, browsing
    page.goto((server.home / "out" / "report.html").as_uri())
    assert page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth > 0)") == [True, True]
    assert not outside
    page.screenshot(path=tmp_path / "report.png", full_page=True)

    page.goto(server.links["Runs:"])
    for column in ("assessed/mse", "assessed_low/mse", "assessed_high/mse", "estimate/horsepower", "se/horsepower"):
        expect(page.get_by_role("columnheader").get_by_text(column, exact=True)).to_be_visible()
    for run in runs:
        expect(page.get_by_role("link", name=run.label, exact=True)).to_be_visible()
        expect(page.get_by_role("gridcell").filter(has_text=str(run.assessment.value)[:5]).first).to_be_visible()
    page.screenshot(path=tmp_path / "runs.png")

    page.goto("about:blank")
    page.goto(server.links["Curves:"])
    chart = page.locator(".js-plotly-plot").first
    assert lines_of(chart, 2) == {(*ALPHAS, *(point.value for point in run.curve)) for run in runs}
    page.screenshot(path=tmp_path / "curves.png")

    page.goto(server.links["Runs:"].partition("?")[0] + f"/{runs[0].run_id}/artifacts/report.html")
    report = page.frame_locator("iframe")
    expect(report.get_by_role("heading", level=1)).to_contain_text("Selected alpha=")
    assert report.locator("img").first.evaluate("img => img.naturalWidth") > 0
    page.screenshot(path=tmp_path / "artifact.png")
