"""The mrc backend of torch.distributed. tests/sim/test_engine.py runs the shipped training job."""

import subprocess
import sys
from pathlib import Path

import psutil
import pytest

import mrclab
from mrclab import Lab

HERE = Path(__file__).parent
LOSSY = {"link": "all", "do": "loss", "fraction": "0.3%"}


def run_checks(lab, hosts):
    program = lab.launch("python checks.py", hosts, folder=HERE)
    result = program.wait()
    outputs = [program.output(host) for host in result.hosts]
    assert all("passed all" in output for output in outputs), "\n".join(outputs)
    *others, killed = result.exit_statuses.values()
    assert killed and not any(others) and "SIGKILL" in result.error
    assert len(result.step_seconds) == 5  # three of the first optimizer's, and the last two of the third's
    folder = str(program.output_path("h1").parent)
    assert all(each.info["environ"].get("MRCLAB_OUTPUT") != folder for each in with_environments())


def with_environments():
    return [each for each in psutil.process_iter(["environ"]) if each.info["environ"]]


@pytest.mark.torch
def test_every_call_in_virtual_time_with_packets_lost():
    with Lab({"planes": 2}, engine="sim") as lab:
        lab.fault(**LOSSY)
        run_checks(lab, "h1 h3 h2 h4")
        assert sum(flow.result.retransmits for flow in lab.flows.values())


@pytest.mark.torch
@pytest.mark.mininet
@pytest.mark.slow
def test_every_call_in_real_time():
    with Lab({"planes": 2}, engine="mininet", switch="embedded") as lab:
        run_checks(lab, "h1 h3")


@pytest.mark.torch
def test_outside_a_lab_torch_is_left_alone():
    code = """
import sys, torch.distributed as dist
assert "mrc" not in dist.Backend.backend_list
assert [name for name in sys.modules if "programs." in name] == ["mrclab.hosts.programs.pytorch"]
"""
    subprocess.run([sys.executable, "-c", code], check=True, timeout=120)


def test_without_torch_the_training_job_says_what_to_install(tmp_path, monkeypatch):
    (tmp_path / "torch.py").write_text("raise ModuleNotFoundError('torch')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    result = mrclab.run("programs/train", engine="sim")
    assert not result.passed and "pip install 'mrclab[torch]'" in result.failure
