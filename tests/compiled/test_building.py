"""The cache, and when a build is made or used."""

import os
import shutil

import pytest
from commandline import mrclab as command

from mrclab.acceleration import build, loader, sources
from mrclab.cli import autobuild
from mrclab.errors import MrclabError
from mrclab.runs.cost import Cost


@pytest.fixture
def tree(tmp_path, monkeypatch):
    """A copy of the sources, with a cache of its own."""
    for package in sources.PACKAGES:
        shutil.copytree(
            sources.on_disk(package), tmp_path / package, ignore=shutil.ignore_patterns("__pycache__")
        )
    monkeypatch.setattr(sources, "on_disk", lambda path: tmp_path / path)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setenv(loader.VARIABLE, "auto")
    sources.library_folder().mkdir(parents=True)
    for module in sources.modules():
        module.library.touch()
    return tmp_path


@pytest.mark.parametrize(
    ("edited", "stale"),
    [
        ("switch/port.py", {"mrclab.switch.port"}),
        ("engines/sim/line.pyx", {"mrclab.engines.sim.line"}),
        (
            "engines/sim/agenda.pxd",
            {"mrclab.engines.sim.agenda", "mrclab.engines.sim.line", "mrclab.engines.sim.native"},
        ),
        ("switch/generator/c/pipeline.h", {"mrclab.switch.native", "mrclab.engines.sim.native"}),
    ],
)
def test_an_edit_sets_the_whole_build_aside_and_rebuilds_only_what_it_touches(tree, edited, stale):
    assert loader._libraries.__wrapped__() and not build.unbuilt()
    with (tree / edited).open("a") as file:
        file.write("\n")
    unbuilt = {module.name for module in build.unbuilt()}
    assert stale <= unbuilt and "mrclab.hosts.memory" not in unbuilt
    assert not loader._libraries.__wrapped__()


@pytest.mark.parametrize(
    ("packets", "mode", "missing", "builds"),
    [
        (1e7, "auto", None, True),
        (1e3, "auto", None, False),
        (1e7, "off", None, False),
        (1e7, "auto", "no cc", False),
    ],
)
def test_it_builds_unasked_only_for_work_that_takes_longer(tree, monkeypatch, packets, mode, missing, builds):
    shutil.rmtree(tree / "cache")
    built = []
    monkeypatch.setenv(loader.VARIABLE, mode)
    monkeypatch.setattr(loader, "is_accelerated", lambda: False)
    monkeypatch.setattr(build, "what_is_missing", lambda: missing)
    monkeypatch.setattr(build, "build", lambda wanted, *_: built.extend(wanted))
    assert autobuild.build_if_it_pays([Cost({"MRC packet": packets})]) == builds == bool(built)


@pytest.mark.compiled
def test_a_mistake_in_a_source_is_shown_with_its_place(tree):
    (tree / "switch/port.py").write_text("def (:\n")
    with pytest.raises(MrclabError, match=r"mrclab/switch/port\.py:1:"):
        build.build(build.unbuilt(), 1)


def test_with_no_compiler_it_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setenv(loader.VARIABLE, "auto")
    monkeypatch.setenv("CC", "no-such-cc")
    done = command("accelerate", cwd=tmp_path)
    assert done.status == 1 and "no C compiler 'no-such-cc'" in done.text and "apt install" in done.text
    assert "times as fast" in command("doctor", cwd=tmp_path).text


def test_a_run_says_which_it_used(tmp_path):
    done = command("run", "write", "--engine", "sim", "--out", "out", cwd=tmp_path)
    is_on = os.environ[loader.VARIABLE] == "on"
    assert f"; {'accelerated' if is_on else 'not accelerated'}" in done.text
    assert f'"accelerated": {str(is_on).lower()}' in (tmp_path / "out/result.json").read_text()
