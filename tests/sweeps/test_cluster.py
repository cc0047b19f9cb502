"""Sweeps on a real Dask scheduler and workers, all on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import pytest
from commandline import mrclab

from mrclab import Result, sweep
from mrclab.sweeps import cluster

distributed = pytest.importorskip("distributed")

# Dask opens an HTTP port even without a dashboard; here it is kept on loopback.
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask(folder, *arguments, **environment):
    command = [sys.executable, "-m", "dask", *map(str, arguments), *LOOPBACK]
    process = subprocess.Popen(command, cwd=folder, env=os.environ | environment, stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def worker(folder, address, **environment):
    return dask(folder, "worker", address, "--no-nanny", "--nthreads", 1, TMPDIR=str(folder), **environment)


@contextmanager
def scheduler(folder, until):
    file = folder / "scheduler.json"
    with dask(folder, "scheduler", "--port", 0, "--scheduler-file", file) as process:
        until(lambda: file.exists() and file.read_text().endswith("}"))
        yield process, json.loads(file.read_text())["address"]


@pytest.fixture(scope="module")
def address(tmp_path_factory, until):
    folder = tmp_path_factory.mktemp("cluster")
    with scheduler(folder, until) as (_, address), worker(folder, address), worker(folder, address):
        with distributed.Client(address) as client:
            client.wait_for_workers(2, timeout=30)
        yield address


def test_workers_need_none_of_the_clients_files(project, address):
    over = {"transport.policy": ["my.py:Crashes", "my.py:Raises", "my.py:First"]}
    options = {"over": over, "set": {"seed": 1}, "jobs": 1}
    local = sweep("e.yaml", **options)
    source = Path("my.py").read_text()

    def hide_plugin(_):  # it was packed for the first point
        Path("my.py").unlink(missing_ok=True)

    remote = sweep("e.yaml", out="out", dask=address, on_point=hide_plugin, **options)
    assert [(p.status, p.cause, p.metrics) for p in remote.points] == [
        (p.status, p.cause, p.metrics) for p in local.points
    ]
    assert [point.status for point in remote.points][::2] == ["error", "passed"]
    folder = remote.points[-1].folder
    assert Result.load(folder).passed and (folder / "events.jsonl").stat().st_size
    Path("my.py").write_text(source)
    assert mrclab("run", folder / "experiment.yaml", "--dry-run").status == 0


def test_entries_and_p4_go_to_the_workers(project, address):
    assert mrclab("init", "lab", "--example", "telemetry").status == 0
    Path("lab/more.py").write_text(Path("lab/telemetry.py").read_text())
    changes = {"entries": "lab/more.py:entries", "traffic.0.duration": "2s", "expect": {}}

    def hide(_):  # all was packed for the first point
        shutil.rmtree("lab", ignore_errors=True)

    done = sweep(
        "lab/experiment.yaml",
        over={"seed": [1, 2]},
        set=changes,
        jobs=1,
        dask=address,
        on_point=hide,
        out="out",
    )
    assert done.passed, [point.cause for point in done.points]
    for result in (Result.load(point.folder) for point in done.points):
        assert result.metrics["backlog"].max > 1 and set(result.plugin_hashes) == {"more.py", "telemetry.py"}


@pytest.mark.slow
def test_a_killed_client_leaves_nothing_running(address, stuck_sweep, until, ended):
    process, point = stuck_sweep("--dask", address)
    process.kill()
    until(lambda: ended(point), 10)


@pytest.mark.slow
def test_another_version_is_refused_and_a_lost_scheduler_is_reported(project, until, stuck_sweep):
    (project / "old/mrclab-0.0.1.dist-info").mkdir(parents=True)
    (project / "old/mrclab-0.0.1.dist-info/METADATA").write_text("Name: mrclab\nVersion: 0.0.1\n")
    with scheduler(project, until) as (process, address):
        with worker(project, address, PYTHONPATH=str(project / "old")):
            status, text = mrclab("sweep", "e.yaml", "--dask", address)
        assert status == 1 and "has mrclab 0.0.1" in text, text
        assert not (project / "runs").exists()
        with worker(project, address):
            client, _ = stuck_sweep("--dask", address)
            process.kill()
            assert client.wait(30) == 1
    assert "passed" in Path("runs/sweeps/e/points.csv").read_text()


def test_an_unreachable_scheduler(project, monkeypatch):
    monkeypatch.setattr(cluster, "CONNECT_TIMEOUT_S", 0.3)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        status, text = mrclab("sweep", "e.yaml", "--dask", f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert status == 1 and "cannot reach a Dask scheduler" in text


def test_dask_is_not_installed(project, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    status, text = mrclab("sweep", "e.yaml", "--dask", "unused")
    assert status == 1 and "pip install 'mrclab[dask]'" in text
