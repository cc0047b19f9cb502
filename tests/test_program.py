import shutil

import pytest

from mrclab.compiler.build import build_program, compile_with_p4c, shipped_source, source_hash
from mrclab.model.errors import MrclabError


@pytest.fixture
def edited(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    shutil.copytree(shipped_source().parent, tmp_path / "p4")
    include = tmp_path / "p4/include/queue.p4"
    include.write_text(include.read_text().replace("TRIM_BYTES = 122", "TRIM_BYTES = 128"))
    return tmp_path / "p4/mrc.p4"


def test_the_shipped_output_matches_its_sources():
    stamp = shipped_source().parent / "compiled/sources.sha256"
    assert stamp.read_text().strip() == source_hash(shipped_source()), "run `make p4`"


def test_stale_output_is_refused_without_p4c(edited, monkeypatch):
    monkeypatch.setenv("PATH", "")
    with pytest.raises(MrclabError, match="p4c-bm2-ss is not on PATH"):
        build_program(edited)


@pytest.mark.bmv2
def test_stale_output_is_rebuilt_with_p4c(edited):
    assert build_program(edited).json_path.read_text() != build_program().json_path.read_text()


@pytest.mark.bmv2
def test_p4c_has_no_warnings(tmp_path):
    assert compile_with_p4c(shipped_source(), tmp_path) == ""
