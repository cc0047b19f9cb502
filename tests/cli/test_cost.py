"""A run's memory is foreseen, and one that cannot fit is refused. Its time is for benchmarks/estimates.py."""

import subprocess
import sys

import pytest
import yaml
from commandline import mrclab as command

import mrclab
from mrclab.runs import room
from mrclab.runs.runner import Plan
from mrclab.spec.experiment import experiment_document
from mrclab.sweeps.driver import Sweep
from mrclab.sweeps.grid import plan_grid

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="it reads Linux's limits and peaks")

FAST = {"link_rate": "100G"}
SEEDS = {"sweep": {"seed": [1]}}
SMALL = SEEDS | {"engine": "sim", "traffic": [{"from": "h1", "to": "h3", "size": "4KiB"}]}
TENSORS = {"engine": "sim", "topology": FAST, "traffic": [{"pattern": "allreduce", "size": "16MiB"}]}
MANY_QPS = {
    "engine": "sim",
    "topology": "8x100g",
    "transport": {"name": "roce", "params": {"qps": 256}},
    "traffic": [{"pattern": "permutation", "size": "4KiB", "connections": 15}],
}
FAR = {
    "engine": "sim",
    "topology": FAST | {"link_delay": "10ms"},
    "transport": {"name": "roce", "params": {"qps": 4}},
    "traffic": [{"from": "h1", "to": "h3", "size": "192MiB"}],
}
TOO_FAR = FAR | {
    "topology": FAST | {"link_delay": "100ms"},
    "traffic": [{"from": "h1", "to": "h3", "size": "4GiB"}],
}
LONG_GRAPH = {
    "engine": "sim",
    "topology": FAST | {"node": {"gpus": 4, "link_rate": "1T"}},
    "traffic": [{"pattern": "pipeline", "size": 1, "microbatches": 1024}],
}
MANY_PATHS = {"engine": "sim", "topology": "8x100g-32", "traffic": [{"pattern": "alltoall", "size": "32KiB"}]}


def memory_bytes(experiment):
    plan = Plan.from_document(experiment_document(experiment))
    return plan.cost(plan.lab(None, None, None, None, False), report=False).memory_bytes


def leave(monkeypatch, free_bytes):
    monkeypatch.setattr(room, "rooms", lambda: [room.Room(free_bytes, "this machine has {} free", True)])


def capped(tmp_path, experiment, *arguments):
    (tmp_path / "e.yaml").write_text(yaml.safe_dump(experiment))
    line = [
        "sh",
        "-c",
        'ulimit -v 800000; exec "$@"',
        "sh",
        sys.executable,
        "-m",
        "mrclab",
        *arguments,
        "e.yaml",
    ]
    return subprocess.run(line, cwd=tmp_path, capture_output=True, text=True, timeout=300)


@pytest.mark.parametrize(
    "experiment",
    [SMALL, MANY_QPS, FAR, MANY_PATHS, TENSORS, LONG_GRAPH],
    ids=["small", "QPs", "long links", "paths", "tensors", "graph"],
)
def test_memory_is_foreseen_within_a_factor_of_two(experiment):
    script = f"import mrclab; mrclab.run({experiment}); print(open('/proc/self/status').read())"
    status = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    peak_bytes = 1024 * int(status.partition("VmHWM:")[2].split()[0])
    assert 0.5 < memory_bytes(experiment) / peak_bytes < 2


@pytest.mark.parametrize(("leaves", "size"), [(2, "512KiB"), (6, "128KiB")])
def test_the_trims_of_an_incast_are_foreseen(leaves, size):
    topology = FAST | {"planes": 1, "leaves": leaves, "hosts_per_leaf": 8, "spines": 4}
    experiment = SMALL | {"topology": topology, "traffic": [{"pattern": "incast", "to": "h1", "size": size}]}
    plan = Plan.from_document(experiment_document(experiment))
    foreseen = plan.cost(plan.lab(None, None, None, None, False)).counts["trimmed packet"]
    assert 0.5 < foreseen / mrclab.run(experiment).switch_counters["trimmed"] < 2


@pytest.mark.parametrize("name", ["run", "versus", "sweep"])
def test_what_cannot_fit_is_refused_before_anything_is_written(tmp_path, name):
    done = capped(tmp_path, TOO_FAR | SEEDS, name)
    assert done.returncode == 1 and "`ulimit -v` leaves" in done.stderr and "--force" in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["e.yaml"]


def test_a_dry_run_says_that_it_would_be_refused(tmp_path):
    done = capped(tmp_path, TOO_FAR, "run", "--dry-run")
    assert done.returncode == 0 and "only with --force" in done.stdout


@pytest.mark.parametrize(
    "experiment",
    [TOO_FAR, MANY_QPS | {"traffic": [{"pattern": "permutation", "size": 1, "connections": 250}]}],
    ids=["while running", "while connecting"],
)
@pytest.mark.slow
def test_running_out_anyway_gives_a_message(tmp_path, experiment):
    done = capped(tmp_path, experiment, "run", "--force")
    assert done.returncode == 1 and "out of memory" in done.stderr and "Traceback" not in done.stderr


@pytest.mark.parametrize("name", ["run", "versus", "sweep"])
def test_a_command_can_insist(tmp_path, monkeypatch, name):
    leave(monkeypatch, 1e6)
    (tmp_path / "e.yaml").write_text(yaml.safe_dump(SMALL))
    assert command(name, "e.yaml", cwd=tmp_path).status == 1
    assert command(name, "e.yaml", "--force", cwd=tmp_path).status == 0


@pytest.mark.parametrize("function", [mrclab.run, mrclab.sweep])
def test_python_can_insist(monkeypatch, function):
    leave(monkeypatch, 1e6)
    with pytest.raises(mrclab.MrclabError, match="force=True"):
        function(SMALL)
    assert function(SMALL, force=True).passed


def test_a_sweep_counts_every_worker(tmp_path, monkeypatch):
    leave(monkeypatch, 2.5 * memory_bytes(SMALL))
    monkeypatch.setattr("mrclab.sweeps.driver.cores", lambda: 8)
    grid = plan_grid(SMALL, {"seed": [1, 2, 3, 4]})
    assert Sweep(grid, tmp_path).jobs == 2
    with pytest.raises(mrclab.MrclabError, match=r"3 runs at once need .* Lower --jobs"):
        Sweep(grid, tmp_path, jobs=3).run()


@pytest.mark.parametrize(
    ("line", "root", "names"),
    [
        ("0::/jobs/mine", ".", ("max", "current", "inactive_file")),
        ("4:memory:/jobs/mine", "memory", ("limit_in_bytes", "usage_in_bytes", "total_inactive_file")),
    ],
)
def test_the_limit_of_a_cgroup_above_ours_counts(tmp_path, monkeypatch, line, root, names):
    limit, used, cached = names
    for group, most in (("jobs", 3 * 2**20), ("jobs/mine", "max")):
        (folder := tmp_path / root / group).mkdir(parents=True)
        (folder / f"memory.{limit}").write_text(f"{most}\n")
        (folder / f"memory.{used}").write_text(f"{2**21}\n")
        (folder / "memory.stat").write_text(f"{cached} {2**20}\n")
    (tmp_path / "own").write_text(f"{line}\n")
    monkeypatch.setattr(room, "CGROUPS", tmp_path)
    monkeypatch.setattr(room, "OWN_CGROUPS", tmp_path / "own")
    tightest = min(room.rooms())
    assert "cgroup" in room.shortage(2 * tightest.bytes, "sim")
    assert list(room._free_in_cgroups()) == [2**21]
