"""Unmodified C programs on the device mrc0."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from commandline import mrclab as command

import mrclab
from mrclab import Lab
from mrclab.compiler.build import build_program, cache_folder
from mrclab.engines.mininet.preload import preload, uses_verbs
from mrclab.hosts.mrc.settings import Settings
from mrclab.hosts.programs.c import build
from mrclab.hosts.verbs import MAX_IMMEDIATES
from mrclab.spec.experiment import experiment_document

HERE = Path(__file__).parent
OCP = Path(os.environ.get("MRCLAB_OCP", "unset")).absolute()
MISSING = build.what_is_missing()
STRICT = "cc -Wall -Wextra -Werror"

pytestmark = [pytest.mark.mininet, pytest.mark.skipif(MISSING is not None, reason=str(MISSING))]
needs_perftest = pytest.mark.skipif(not shutil.which("ib_write_bw"), reason="perftest is not installed")
needs_ocp = pytest.mark.skipif(
    "MRCLAB_OCP" not in os.environ, reason="MRCLAB_OCP does not name a copy of OCP's MRC repository"
)


def sh(*words):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def lab():
    with Lab("tiny", engine="mininet", switch="embedded") as lab:
        yield lab


@pytest.fixture(scope="module")
def guest(tmp_path_factory):
    program = tmp_path_factory.mktemp("guest") / "verbs_guest"
    sh(*STRICT.split(), "-pthread", "-o", program, HERE / "verbs_guest.c", "-libverbs")
    return program


def serve(lab, line, port):
    line = f"timeout 40 {line} -p {port}"
    return lab.launch({"h2": line, "h1": f"{line} $MASTER_ADDR"}, server_first=True)


@pytest.mark.parametrize(
    ("scenario", "hosts", "lines"),
    [
        ("data", "h1 h2", []),
        ("wrong_rkey", "h1 h2", ["the key is wrong"]),
        ("wrong_lkey", "h1 h2", ["its lkey is wrong"]),
        ("no_receive", "h1 h2", ["no receive was posted"]),
        ("refusals", "h1 h2", ["no RDMA Read", "no Send", "no atomics", "no UD", "no shared", "to itself"]),
        ("overflow", "h1", ["64 entries has overflowed"]),
        ("cancelled", "h1", []),
        ("no_such_host", "h1", ["there is no host '::'"]),
    ],
)
def test_verbs(lab, guest, tmp_path, scenario, hosts, lines):
    program = lab.launch(f"{guest} {scenario} {tmp_path}", hosts)
    assert program.wait().completed, program.result.error
    for line in lines:
        assert re.search(f"^mrc0: .*{line}", program.output("h1"), re.M)
    assert lines or "mrc0" not in program.output("h1")


def test_the_peer_of_a_killed_program_gets_errors(lab, guest, tmp_path):
    """Its shell outlives it, or the lab would kill its child at once."""
    line = f"{guest} peer_killed {tmp_path}"
    waits = f"until [ -e {tmp_path}/over ]; do sleep 0.05; done"
    program = lab.launch({"h1": f"{line}; {waits}", "h2": f"{line}; s=$?; touch {tmp_path}/over; exit $s"})
    assert program.wait().completed, program.result.error
    assert "the program on h1 has closed its queue pair, or ended" in program.output("h2")


def test_no_call_that_takes_one_of_our_objects_reaches_libibverbs(tmp_path, monkeypatch):
    def calls(library):
        names = re.findall(r" T (_?ibv_\w+)(@@IBVERBS_1\S*)?$", sh("nm", "-D", library), re.M)
        return {name for name, _ in names}

    monkeypatch.setenv("CC", STRICT)
    (tmp_path / "ours.so").write_bytes(build.verbs_library())
    real = calls(sh("cc", "-print-file-name=libibverbs.so").strip())
    takes_no_object = r"_str$|_kern$|fork|sysfs|_rate_to_"
    takes_what_we_never_make = r"_(srq|ah|dm)$"
    left = real - calls(tmp_path / "ours.so")
    assert len(real) > 50
    assert not [name for name in left if not re.search(f"{takes_no_object}|{takes_what_we_never_make}", name)]


# perftest


@needs_perftest
def test_perftest(lab):
    works = ["ib_write_bw -n 5 -b -q 2", "ib_write_bw -n 5 -s 100 -l 5", "ib_write_lat -n 20"]
    refused = {"ib_read_bw": "no RDMA Read", "ib_send_bw": "no Send", "ib_write_bw -R": "no RDMA connection"}
    programs = {line: serve(lab, line, 19000 + nth) for nth, line in enumerate([*works, *refused])}
    assert lab.wait(60)
    for line in works:
        assert programs[line].result.completed, programs[line].result.error
        assert re.search(r"^ \d+ +\d+ +\d", programs[line].output("h1"), re.M)
    for line, reason in refused.items():
        assert not programs[line].result.completed and reason in programs[line].output("h1")


def shortened(name, change):
    """Without the limits, which are on speed."""
    experiment = experiment_document(f"programs/{name}").data
    assert experiment.pop("expect")
    (entry,) = experiment["traffic"]
    entry["command"] = {host: re.sub(*change, line) for host, line in entry["command"].items()}
    for fault in experiment["faults"]:
        fault |= {key: fault[key].replace("s", "00ms") for key in ("at", "for")}
    return experiment


@needs_perftest
def test_ib_write_bw_rides_through_a_failed_uplink(switch):
    result = mrclab.run(shortened("ib-write-bw", (r"--iters \d+", "--iters 60")), switch=switch)
    (flow,), (fault,) = result.flows, result.faults
    assert result.passed and flow.bytes == 60 * 65536, result.failure
    assert fault.packets_hit and flow.retransmits


@needs_perftest
@pytest.mark.slow
def test_port_after_port():
    result = mrclab.run(shortened("port-after-port", (r"--duration \d+", "--duration 4")), switch="embedded")
    assert result.passed and len(result.flows) == 8, result.failure
    assert all(fault.end_s for fault in result.faults) and all(flow.evictions for flow in result.flows)


@needs_perftest
def test_at_the_prompt_a_verbs_program_gets_a_hosts_name(lab, capfd):
    shell = lab.engine.shell
    shell("h2 timeout 40 ib_write_bw -n 5 >/dev/null &")
    shell("h2 timeout 40 sh -c 'until ss -ltn | grep -q 18515; do sleep 0.05; done'")
    shell("h1 timeout 40 ib_write_bw -n 5 h2")
    assert re.search(r"^ 65536 +5 ", capfd.readouterr().out, re.M)


def test_which_commands_use_verbs(guest):
    assert uses_verbs("A=1 nice ./verbs_guest h2&", guest.parent)
    assert not uses_verbs("tcpdump -n host h2 ./verbs_guest / /dev/zero", guest.parent.parent)


@pytest.mark.skipif(not shutil.which("ibv_devinfo"), reason="ibverbs-utils is not installed")
def test_ibv_devinfo(lab):
    program = lab.launch("ibv_devinfo -v", "h2")
    assert program.wait().completed
    assert re.search(r"mrc0.*PORT_ACTIVE.*fd00:0:2::2, RoCE v2", program.output("h2"), re.S)


# Machines that lack something


def test_without_a_compiler_the_rest_works_and_the_fix_is_named(guest, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("CC", "no-such-cc")
    build_program()
    shutil.copytree(cache_folder(), tmp_path / "mrclab", ignore=shutil.ignore_patterns("verbs-*"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    with Lab("tiny", engine="mininet", switch="embedded") as lab:
        assert lab.launch("true", "h1").wait().completed
        error = lab.launch(f"{guest} data {tmp_path}", "h1").wait().error
        assert "no C compiler 'no-such-cc'" in error and build.INSTALL in error
        assert "perftest" in lab.launch("PATH= ib_write_bw", "h1").wait().error
        lab.engine.shell("h1 echo fine")
        assert capfd.readouterr().out == "fine\n"
        lab.engine.shell(f"h1 {guest}")
        assert build.INSTALL in capfd.readouterr().out


def test_without_the_headers(monkeypatch):
    monkeypatch.setenv("CC", "cc -nostdinc")
    with pytest.raises(build.BuildError, match=r"cc finds no <.*libibverbs-dev"):
        build.verbs_library()


def test_a_cache_that_cannot_be_preloaded_from(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "My Files"))
    environment = [f"{key}={value}" for key, value in preload.__wrapped__().environment.items()]
    sh("env", *environment, sys.executable, "-c", "import ctypes; ctypes.CDLL(None).ibv_get_device_list")


# OCP's API


def test_libmrc_needs_the_headers(tmp_path):
    done = command("libmrc", "--headers", tmp_path, "--out", tmp_path)
    assert done.status == 2 and "mrc.h. Name your copy of" in done.text


@needs_ocp
def test_ocps_api(lab, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("CC", STRICT)
        assert command("libmrc", "--headers", OCP, "--out", tmp_path).status == 0
    library, benchmark, guest = tmp_path / "lib_mrc.so", tmp_path / "mrc_example", tmp_path / "guest"
    declared = set(re.findall(r"^\w.*\b(mrc_\w+)\(", (OCP / "mrc.h").read_text(), re.M))
    assert declared == set(re.findall(r" T (mrc_\w+)", sh("nm", "-D", library)))

    sh("make", "-C", OCP / "examples/benchmark", f"MRC_LIB_DIR={tmp_path}", f"TARGET={benchmark}")
    program = serve(lab, f"env MRC_LOG_LEVEL=DEBUG {benchmark} -d mrc0 -n 5 -w 1 -s 32768 -F 8", 19100)
    assert program.wait().completed, program.result.error
    assert program.output("h2").count("Data validation passed") == 6

    sh(*STRICT.split(), f"-I{OCP}", "-o", guest, HERE / "ocp_guest.c", library, "-libverbs")
    program = lab.launch(f"timeout 40 {guest}", "h1")
    assert program.wait().completed, program.result.error
    assert f"max_wimm {MAX_IMMEDIATES}, max_mpr {Settings().mpr}" in program.output("h1")
    assert "have no effect" in program.output("h1")
