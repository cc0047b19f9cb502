"""From `mrclab init` to an edit that shows on the wire."""

import shlex
import shutil

import pytest
from commandline import mrclab
from scapy.utils import RawPcapReader

from mrclab import Result
from mrclab.compiler.sources import source_files
from mrclab.hosts import wire
from mrclab.inputs.schema import shipped_folder


@pytest.fixture
def no_p4c(monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **keys: None if "p4c" in name else which(name, **keys))


@pytest.mark.parametrize("name", ["mrc", "telemetry", "back-to-sender", "hpcc"])
def test_the_shipped_packet_tests_pass(name, compiler):
    done = mrclab("stf", f"{name}.p4", f"{name}.stf", "--compiler", compiler, cwd=shipped_folder("p4"))
    assert done.status == 0 and "Passed" in done.text, done.text


@pytest.mark.parametrize("example", [(), ("--example", "hpcc")], ids=["plain", "hpcc"])
def test_the_printed_commands_work_on_the_copy_alone(tmp_path, no_p4c, example):
    done = mrclab("init", "my lab", *example, cwd=tmp_path)
    cd, stf, sim, *_ = (shlex.split(line) for line in done.text.partition("then:\n")[2].splitlines())
    folder = (tmp_path / cd[1]).resolve()
    for command in (stf, sim):
        done = mrclab(*command[1:], cwd=folder)
        assert done.status == 0, done.text
    assert all(file.is_relative_to(folder) for file in source_files(folder / stf[2]))
    (saved,) = folder.glob("runs/*/experiment.yaml")
    assert str(shipped_folder("p4").parent) not in saved.read_text()


def test_it_overwrites_nothing(tmp_path):
    (tmp_path / "p4").mkdir()
    (tmp_path / "p4/mrc.stf").write_text("mine")
    for arguments, words in [
        (["."], "mrc.stf is there already"),
        (["p4/mrc.stf"], "Choose another folder"),
        (["new", "--example", "telemtry"], "Did you mean 'telemetry'?"),
    ]:
        done = mrclab("init", *arguments, cwd=tmp_path)
        assert done.status == 2 and words in done.text
        assert [path.name for path in tmp_path.rglob("*")] == ["p4", "mrc.stf"]
    assert (tmp_path / "p4/mrc.stf").read_text() == "mine"


def incast_with_trim_length(folder, length, *options):
    """The result, and the lengths of the trimmed frames that reached h1."""
    mrclab("init", folder)
    queue = folder / "p4/include/queue.p4"
    queue.write_text(queue.read_text().replace("TRIM_BYTES = 122", f"TRIM_BYTES = {length}"))
    smaller = ("--set", "traffic.0.size=512KiB", "--set", "expect={}")
    done = mrclab("run", "experiment.yaml", "--pcap", "--out", "out", *smaller, *options, cwd=folder)
    assert done.status == 0, done.text
    lengths = set()
    for capture in folder.glob("out/capture/h1-*.pcap"):
        with RawPcapReader(str(capture)) as frames:
            trimmed = (wire.DSCP_TRIMMED, wire.DSCP_TRIMMED_LASTHOP)
            lengths |= {
                len(frame) for frame, _ in frames if int.from_bytes(frame[14:16]) >> 6 & 63 in trimmed
            }
    return Result.load(folder / "out"), lengths


@pytest.mark.parametrize("length", [114, 256])
def test_a_new_trim_length_shows_in_the_capture(tmp_path, no_p4c, length):
    result, lengths = incast_with_trim_length(tmp_path, length, "--engine", "sim")
    assert result.compiler == "builtin" and lengths == {length}
    assert result.traffic[0].trims and not result.traffic[0].evictions


@pytest.mark.mininet
def test_it_shows_on_mininet_too(tmp_path, no_p4c):
    result, lengths = incast_with_trim_length(tmp_path, 200, "--switch", "embedded")
    assert result.compiler == "builtin" and lengths == {200} and result.traffic[0].trims


def test_a_trim_that_cuts_the_psn_looks_like_a_loss(tmp_path, no_p4c):
    result, lengths = incast_with_trim_length(tmp_path, 113, "--engine", "sim")
    assert lengths == {113} and result.host_counters["too_short"]
    assert not result.traffic[0].trims and result.traffic[0].evictions
