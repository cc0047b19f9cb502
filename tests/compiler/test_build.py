"""Choosing a compiler, the cache, and `mrclab compile`."""

import json

import pytest
from commandline import mrclab
from compiler.running import program_text

from mrclab.compiler import build, build_program
from mrclab.errors import InputError


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/outer.p4").write_text('#include "inner.p4"\n')
    (tmp_path / "parts/inner.p4").write_text("#define VALUE 0x5a\n")
    (tmp_path / "prog.p4").write_text(program_text("hdr.h.a = VALUE;", top='#include "parts/outer.p4"'))
    return tmp_path / "prog.p4"


def test_a_second_build_compiles_nothing(source, compiler, monkeypatch):
    first = build_program(source, compiler)
    monkeypatch.delattr(build, "_compile")
    assert build_program(source, compiler) == first


def test_an_edit_two_includes_down_is_noticed(source, compiler):
    assert '"0x5a"' in build_program(source, compiler).json_path.read_text()
    (source.parent / "parts/inner.p4").write_text("#define VALUE 0x6b\n")
    assert '"0x6b"' in build_program(source, compiler).json_path.read_text()


def test_defines_and_include_folders_make_their_own_builds(source, compiler):
    source.write_text(program_text("hdr.h.a = VALUE + EXTRA;", top="#include <inner.p4>"))
    parts, other = source.parent / "parts", source.parent / "it's (other)"
    other.mkdir()

    def built(define, *folders):
        return build_program(
            source, compiler, defines=[define], include_folders=folders
        ).json_path.read_text()

    assert '"0x5b"' in built("EXTRA", parts, other)
    assert '"0x5e"' in built("EXTRA=(1 << 2)", parts, other)
    for value in (0x60, 0x70):
        (other / "inner.p4").write_text(f"#define VALUE {value}\n")
        assert f'"{value + 1:#x}"' in built("EXTRA", other, parts)


def test_both_commands_take_d_and_i(source):
    source.write_text(program_text("hdr.h.a = VALUE; hdr.h.b = B;", top='#include "inner.p4"'))
    source.with_suffix(".stf").write_text("packet 0 00000000\nexpect 0 5a070000")
    options = ("-DB=7", "-I", "parts", "--compiler", "builtin")
    for command in (("compile", "prog.p4"), ("stf", "prog.p4", "prog.stf")):
        done = mrclab(*command, *options, cwd=source.parent)
        assert done.status == 0, done.text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"defines": ["1A=2"]}, "write NAME or NAME=VALUE"),
        ({"defines": ["A=1\n2"]}, "write NAME or NAME=VALUE"),
        ({"defines": "A=1"}, "are lists"),
        ({"include_folders": ["absent"]}, "no such folder"),
    ],
)
def test_a_wrong_define_or_folder_is_refused(source, options, message):
    with pytest.raises(InputError, match=message):
        build_program(source, "builtin", **options)


def test_a_half_deleted_build_is_made_again(source):
    build_program(source, "builtin").json_path.unlink()
    assert '"0x5a"' in build_program(source, "builtin").json_path.read_text()


def test_an_unwritable_cache_stops_nothing(source, compiler):
    (source.parent / "cache").write_text("a file is in the way")
    assert '"0x5a"' in build_program(source, compiler).json_path.read_text()


@pytest.mark.bmv2
def test_p4c_is_the_first_choice_and_each_compiler_has_its_own_builds(source, monkeypatch):
    official = build_program(source)
    monkeypatch.setenv("MRCLAB_COMPILER", "builtin")
    ours = build_program(source)
    assert (official.compiler, ours.compiler) == ("p4c", "builtin")
    assert official.json_path.read_text() != ours.json_path.read_text()
    assert build_program(source, "p4c") == official


def test_without_p4c(source, monkeypatch):
    monkeypatch.setenv("PATH", str(source.parent))
    assert build_program(source).compiler == "builtin"
    done = mrclab("compile", source, "--compiler", "p4c", cwd=source.parent)
    assert done.status == 1
    assert "not on PATH" in done.text


def test_files_as_people_save_them(compiler, tmp_path):
    folder = tmp_path / "my lab (2)"
    folder.mkdir()
    files = {"a value.p4": "#define VALUE 0x5a // é\n"}
    files["it's mine.p4"] = program_text("hdr.h.a = VALUE;", top='#include "a value.p4"')
    for name, text in files.items():
        (folder / name).write_text(text, encoding="utf-8-sig", newline="\r\n")
    done = mrclab("compile", folder / "it's mine.p4", "-o", folder / "new out", "--compiler", compiler)
    assert done.status == 0, done.text
    assert '"0x5a"' in (folder / "new out/it's mine.json").read_text()
    assert "v1model" in (folder / "new out/it's mine.p4info.txtpb").read_text()


def test_compile_replaces_only_its_own_output(source):
    command = ("compile", "prog.p4", "--compiler", "builtin")
    assert [mrclab(*command, cwd=source.parent).status for _ in range(2)] == [0, 0]
    assert json.loads(source.with_suffix(".json").read_text())["program"] == "prog.p4"
    source.with_suffix(".json").write_text("my notes")
    assert mrclab(*command, cwd=source.parent).status == 2
    assert source.with_suffix(".json").read_text() == "my notes"


def test_a_wrong_program_exits_2_and_writes_nothing(source, compiler):
    source.write_text(program_text("hdr.h.a = absent;"))
    done = mrclab("compile", source, "-o", source.parent / "out", "--compiler", compiler)
    assert done.status == 2
    assert "hdr.h.a = absent;" in done.text
    assert not (source.parent / "out").exists()


@pytest.mark.parametrize("name", ["absent.p4", "parts"])
def test_what_is_no_file_exits_2(source, name):
    done = mrclab("compile", name, cwd=source.parent)
    assert done.status == 2
    assert name in done.text
