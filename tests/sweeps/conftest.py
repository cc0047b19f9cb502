import subprocess
import sys
import time

import pytest

EXPERIMENT = """\
topology: {planes: 2, hosts_per_leaf: 3, link_rate: 100Gbps}
traffic:
  - {name: all, pattern: permutation, size: 32KiB}
faults:
  - {name: noise, link: uplinks, do: loss, fraction: 0%}
sweep:
  transport.policy: [random, reps]
  seed: [1, 2]
"""

PLUGINS = """\
import os, pathlib, time
from mrclab.hosts.policies import PathPolicy

class First(PathPolicy):
    def choose(self, evs, now):
        return evs[0]

class Raises(First):
    def choose(self, evs, now):
        return 1 / 0

class Crashes(First):
    def choose(self, evs, now):
        print("last words")
        os._exit(7)

class Waits(First):
    def choose(self, evs, now):
        here = pathlib.Path(HERE)
        if not (here / "go").exists():
            (here / "draft").write_text(str(os.getpid()))
            (here / "draft").rename(here / "pid")
            time.sleep(30)
        return evs[0]
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    """The working directory, with e.yaml and my.py."""
    (tmp_path / "e.yaml").write_text(EXPERIMENT)
    (tmp_path / "my.py").write_text(f"{PLUGINS}\nHERE = {str(tmp_path)!r}\n")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.fixture(scope="session")
def until():
    def until(condition, timeout_s=30):
        deadline = time.monotonic() + timeout_s
        while not condition():
            assert time.monotonic() < deadline, "it never happened"
            time.sleep(0.05)

    return until


@pytest.fixture
def stuck_sweep(project, until):
    """Starts a sweep of two points. Returns its process, and its worker's id once the second point hangs."""
    started = []

    def start(*options):
        command = [sys.executable, "-m", "mrclab", "sweep", "e.yaml", "--set", "seed=1", "--jobs", "1"]
        command += ["--over", "transport.policy=random,my.py:Waits", *options]
        started.append(subprocess.Popen(command, stdout=subprocess.PIPE, text=True))
        until((project / "pid").exists)
        return started[-1], int((project / "pid").read_text())

    yield start
    for process in started:
        process.kill()
        process.communicate()


@pytest.fixture
def ended():
    psutil = pytest.importorskip("psutil")

    def ended(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    return ended
