"""A user's table entries, and a user's P4 that the controller cannot program."""

import shutil
from pathlib import Path

import pytest
from commandline import mrclab

from mrclab import InputError, Lab, Result
from mrclab.engines.sim.nodes import TICKS_PER_S
from mrclab.fabric.program import Entry
from mrclab.inputs.schema import shipped_folder
from mrclab.runs import entries as checking

SIM = ("--engine", "sim")
HEAD = "from mrclab.fabric.program import Entry\ndef entries(controller, switch):\n    "
# A second SID for each switch, made of what the function is told, in a type of the user's own.
GOOD = (
    HEAD
    + """class Sid(int): pass
    sid = controller.fabric.usid(switch) << 32 | round(1 / controller.tick_s)
    yield Entry("my_sid", {"sid": Sid(sid)}, "shift")
"""
)


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "my project"
    folder.mkdir()
    (folder / "my.py").write_text(GOOD)
    (folder / "e.yaml").write_text(
        "topology: tiny\nentries: my.py:entries\ntraffic: [{pattern: write, from: h1, to: h2, size: 8KiB}]\n"
    )
    return folder


def refusal(project, *options):
    status, text = mrclab("run", "e.yaml", *options, cwd=project)
    assert status == 2 and "Traceback" not in text, text
    assert not (project / "runs").exists()
    return text


def check_boot_and_reboot(project, ticks_per_s, **options):
    with Lab("tiny", entries=f"{project}/my.py:entries", **options) as lab:

        def holds(switch):
            return {"sid": lab.fabric.usid(switch) << 32 | ticks_per_s} in [
                e.match for e in lab.tables(switch)
            ]

        assert all(map(holds, lab.fabric.switches))
        reboot = lab.fault(do="reboot", switch="p1s1", for_="100ms")
        assert lab.session.wait(lambda: reboot.measure()["end_s"] and lab.is_on("p1s1"), lab.now + 30)
        assert holds("p1s1")
        result = lab.finish()
    assert (result.switch_reboots, result.table_writes_after_boot) == (1, 0)


def test_entries_come_at_boot_and_reboot_in_the_simulator(project):
    check_boot_and_reboot(project, TICKS_PER_S, engine="sim")


@pytest.mark.mininet
def test_entries_come_at_boot_and_reboot_on_mininet(project, switch):
    check_boot_and_reboot(project, 10**6, switch=switch)


def test_the_path_counts_from_the_experiment_and_the_file_is_hashed(project):
    assert mrclab("run", project / "e.yaml", *SIM, "--out", "a", cwd=project.parent).status == 0
    (project / "my.py").write_text(GOOD + "# edited\n")
    assert mrclab("run", "a/experiment.yaml", "--out", "b", cwd=project.parent).status == 0
    first, second = (Result.load(project.parent / name).plugin_hashes["my.py"] for name in "ab")
    assert first != second


def test_topo_takes_a_name_and_a_lab_a_function(project):
    done = mrclab("topo", "tiny", *SIM, "--entries", "my.py:entries", cwd=project, stdin="tables p1l1")
    assert done.status == 0 and "1001:3b9a:ca00::/48" in done.text
    with Lab("tiny", engine="sim", entries=lambda _, __: [Entry("my_sid", {"sid": 7}, "shift")]) as lab:
        assert {"sid": 7} in [entry.match for entry in lab.tables("p2s2")]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('yield Entry("my_sidd", {"sid": 1}, "shift")', ["my.py:3", "Did you mean 'my_sid'?"]),
        ('return [Entry("my_sid", {"sid": 1}, "shfit")]', ["my.py:entries", "Did you mean 'shift'?"]),
        ('yield Entry("my_sid", {"sid": 2**48}, "shift")', ["my.py:3", "48 bits"]),
        ('yield Entry("my_sid", {"sid": 0.5}, "shift")', ["my.py:3", "whole number"]),
        ('yield Entry("usid_route", {"sid": 1}, "forward")', ["my.py:3", "'port' is missing"]),
        ('yield Entry("my_sid", 1, "shift")', ["my.py:3", "write it like Entry("]),
        ("yield controller.entries(switch)[0]", ["my.py:3", "already"]),
        ('yield ("my_sid", 1)', ["my.py:3", "write it like Entry("]),
        ("pass", ["my.py:entries returned None", "yield"]),
        ('return [] if switch != "p2s2" else 1 / 0', ["my.py:3: ZeroDivisionError", "p2s2"]),
        ("raise SystemExit(0)", ["my.py:3: SystemExit"]),
        ("pass\ndef entries(): pass", ["my.py:entries", "def entries(controller, switch)"]),
        ("pass\nentries = []", ["e.yaml:2", "not a function"]),
        ("yield (", ["e.yaml:2", "my.py:3"]),
    ],
)
@pytest.mark.parametrize("engine", ["sim", pytest.param("mininet", marks=pytest.mark.mininet)])
def test_a_wrong_function_is_refused(project, engine, body, words):
    (project / "my.py").write_text(f"{HEAD}{body}\n")
    text = refusal(project, "--engine", engine)
    assert all(word in text for word in words), text


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("my.py", "like my.py:entries"),
        ("my.py:entires", "Did you mean 'entries'?"),
        ("no.py:f", "no.py: cannot"),
    ],
)
def test_a_wrong_name_is_refused(project, name, words):
    assert words in refusal(project, *SIM, "--set", f"entries={name}")


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("usid.p4", "usid_route", "routes", "'usid_route'"),
        ("queue.p4", "set_port", "configure", "'set_port'"),
        ("queue.p4", "marked", "signed", "counter 'marked'"),
    ],
)
def test_a_program_that_the_controller_cannot_use_is_refused(project, compiler, file, old, new, words):
    path = shutil.copytree(shipped_folder("p4"), project / "p4") / "include" / file
    path.write_text(path.read_text().replace(old, new))
    text = refusal(project, *SIM, "--p4", "p4/mrc.p4", "--compiler", compiler)
    assert str(Path("p4/mrc.p4")) in text and words in text and "Keep the tables" in text


@pytest.mark.bmv2
@pytest.mark.mininet
def test_a_program_that_only_bmv2_runs_is_checked_by_its_p4info(project, monkeypatch):
    def refuse(*_):
        raise InputError("not supported")

    monkeypatch.setattr(checking, "load_pipeline", refuse)
    assert mrclab("run", "e.yaml", "--switch", "bmv2", "--dry-run", cwd=project).status == 0
    (project / "my.py").write_text(GOOD.replace("shift", "shfit"))
    assert "Did you mean 'shift'?" in refusal(project, "--switch", "bmv2")
