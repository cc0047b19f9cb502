"""However `mrclab run` ends, it says why, and what it recorded opens."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, contextmanager
from pathlib import Path

import pexpect
import pytest

from mrclab import Lab, Result
from mrclab.report.record import Record

RUN = [sys.executable, "-m", "mrclab", "run", "write", "--set", "traffic.0.size=1GiB"]


@contextmanager
def under_way(folder, *options, sigint=signal.SIG_DFL):
    with subprocess.Popen(
        [*RUN, *options, "--out", folder],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, sigint),
    ) as process:
        try:
            log, deadline_s = folder / "events.jsonl", time.monotonic() + 90
            while not (log.exists() and b'"placed"' in log.read_bytes()):
                assert process.poll() is None and time.monotonic() < deadline_s
                time.sleep(0.05)
            yield process
        finally:
            process.kill()


def descendants(pid):
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in map(int, children.read_text().split()):
            yield child
            yield from descendants(child)


def test_ctrl_c(tmp_path):
    with under_way(tmp_path, "--engine=sim") as process:
        process.send_signal(signal.SIGINT)
        assert "interrupted" in process.communicate(timeout=60)[0] and process.returncode == 130
    assert Result.load(tmp_path).flows[0].bytes and (tmp_path / "report.html").exists()


@pytest.mark.parametrize("engine", ["sim", pytest.param("mininet", marks=pytest.mark.mininet)])
def test_sigterm_acts_as_ctrl_c_even_in_a_background_job(tmp_path, engine):
    with under_way(tmp_path, f"--engine={engine}", sigint=signal.SIG_IGN) as process:
        process.terminate()
        assert "interrupted" in process.communicate(timeout=90)[0] and process.returncode == 130
    assert Result.load(tmp_path).flows[0].bytes and (tmp_path / "report.html").exists()


def test_sigterm_ends_a_prompt_that_ctrl_c_would_not(tmp_path):
    arguments = ["-m", "mrclab", "topo", "--engine=sim", "--no-page", f"--out={tmp_path}"]
    with closing(pexpect.spawn(sys.executable, arguments, timeout=90)) as prompt:
        prompt.expect("mrclab> ")
        prompt.kill(signal.SIGTERM)
        prompt.expect("Saved in")
        prompt.expect(pexpect.EOF)
    assert Result.load(tmp_path).flows[0].verified


@pytest.mark.parametrize("engine", ["sim", pytest.param("mininet", marks=pytest.mark.mininet)])
def test_the_log_reaches_the_disk_while_nothing_happens(tmp_path, engine):
    with Lab("tiny", engine=engine, out=tmp_path) as lab:
        lab.write("h1", "h2", "4KiB").wait()
        deadline_s = time.monotonic() + 60
        while b'"flow_end"' not in (tmp_path / "events.jsonl").read_bytes():
            assert time.monotonic() < deadline_s
            time.sleep(0.05)


def test_kill_9(tmp_path):
    with under_way(tmp_path, "--engine=sim") as process:
        process.kill()
    result = Record(tmp_path).result
    assert not result.valid and result.flows[0].bytes


@pytest.mark.mininet
def test_a_killed_switch(tmp_path):
    with under_way(tmp_path, "--engine=mininet", "--switch=embedded") as process:
        lines = {pid: Path(f"/proc/{pid}/cmdline").read_text() for pid in descendants(process.pid)}
        os.kill(next(pid for pid, line in lines.items() if "switch.daemon" in line), signal.SIGKILL)
        assert "killed by SIGKILL" in process.communicate(timeout=60)[0] and process.returncode == 1
    result = Result.load(tmp_path)
    assert "the embedded switch" in result.error and not result.valid and result.flows[0].bytes


def test_a_full_disk(tmp_path):
    mount = "mount -t tmpfs -o size=32k none disk"
    (tmp_path / "disk").mkdir()
    shell = ["unshare", "--map-root-user", "--mount", "sh", "-c"]
    if not shutil.which("unshare") or subprocess.run([*shell, mount], cwd=tmp_path).returncode:
        pytest.skip("this machine allows no mount namespace")
    script = f'{mount} && "$@"; status=$?; cp -r disk kept; exit $status'
    done = subprocess.run(
        [*shell, script, "sh", *RUN, "--engine=sim", "--out=disk"],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        timeout=90,
    )
    assert done.returncode == 1 and "No space left" in done.stderr and "Traceback" not in done.stderr
    assert Record(tmp_path / "kept").result.flows[0].bytes
