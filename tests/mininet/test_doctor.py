"""`mrclab doctor` runs a tool before it calls it ok, and a lab needs nothing that some Pythons lack."""

import os
import re
import subprocess
import sys
from contextlib import suppress

import psutil
import pytest
from commandline import mrclab

from mrclab.engines.mininet import requirements

pytestmark = pytest.mark.mininet

BREAKAGES = {
    "not a program": ("\x7fELF", "cannot be started: Exec format error"),
    "a lost interpreter": ("#!/no/such/shell\n", "cannot be started"),
    "a lost library": (
        "#!/bin/sh\necho 'error while loading shared libraries: libboost.so' >&2; exit 127",
        "exited with status 127: error while loading shared libraries: libboost.so",
    ),
    "a crash": ("#!/bin/sh\nkill -KILL $$", "was killed by SIGKILL"),
}

# For every process of the lab. A None in sys.modules cannot be imported.
LACKS = """\
import os, sys
for name in ("memfd_create", "pidfd_open", "setns", "unshare"):  # conda-forge's Python is built for an old libc
    vars(os).pop(name, None)
sys.modules["p4runtime_sh"] = None  # an extra
sys.modules["p4.v1.p4runtime_pb2"] = sys.modules["p4.config.v1.p4info_pb2"] = None  # as on a current protobuf
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")

    def install(program, text):
        (tmp_path / program).write_text(text)
        (tmp_path / program).chmod(0o755)

    return install


@pytest.mark.parametrize(("text", "complaint"), BREAKAGES.values(), ids=BREAKAGES)
def test_a_needed_tool_that_is_broken(install, text, complaint):
    install("mnexec", text)
    doctor, lab = mrclab("doctor"), mrclab("topo", "tiny")
    assert doctor.status == 1 and re.search(f"BROKEN +mnexec .*{complaint}", doctor.text), doctor.text
    assert lab.status == 1 and complaint in lab.text and "--reinstall mininet" in lab.text


def test_optional_tools_that_are_broken(install):
    programs = ["simple_switch_grpc", "p4c-bm2-ss", "ping", "iperf3", "tcpdump", "xterm"]
    for program in programs:
        install(program, BREAKAGES["a lost library"][0])
    done = mrclab("doctor")
    assert done.status == 0 and re.findall(r"BROKEN +(\S+) .*libboost", done.text) == programs
    assert "give --switch embedded" in done.text and "give --compiler builtin" in done.text
    assert "Mininet with the embedded switch" in done.text


def test_a_tool_that_hangs_is_ended_with_its_children(install, monkeypatch, tmp_path):
    monkeypatch.setattr(requirements, "ANSWER_TIMEOUT_S", 1.5)
    install("xterm", f"#!/bin/sh\nsleep 100 & echo $! > {tmp_path}/child; wait")
    check = requirements.check_program("xterm", "xterm")
    assert check.broken and not check.ok and "did not answer" in check.detail
    with suppress(psutil.NoSuchProcess):
        child = psutil.Process(int((tmp_path / "child").read_text()))
        psutil.wait_procs([child], timeout=5)
        assert child.status() == psutil.STATUS_ZOMBIE


def test_a_package_that_does_not_load(monkeypatch, tmp_path):
    (tmp_path / "grpc.py").write_text("raise ImportError('libstdc++ is too old')")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    done = mrclab("doctor")
    assert done.status == 1 and re.search(r"BROKEN +Python's packages .*too old", done.text)


@pytest.mark.slow
def test_a_python_that_lacks_all_it_may(tmp_path, switch):
    (tmp_path / "sitecustomize.py").write_text(LACKS)

    def run(*arguments, typed=""):
        environment = os.environ | {"PYTHONPATH": str(tmp_path)}
        command = [sys.executable, "-m", "mrclab", *arguments]
        return subprocess.run(
            command, env=environment, input=typed, capture_output=True, text=True, timeout=120
        )

    lab, doctor = run("topo", "tiny", "--switch", switch, typed="p4rt p1l1\n"), run("doctor")
    assert "verified" in lab.stdout
    assert (
        "p4rt needs p4runtime-shell. Install it with: pip install 'mrclab[p4rt]'" in lab.stdout + lab.stderr
    )
    assert doctor.returncode == 0 and re.search("ok +pidfd_getfd", doctor.stdout)
    assert re.search(r"absent +p4runtime-shell +for p4rt\n.*mrclab\[p4rt\]", doctor.stdout)
