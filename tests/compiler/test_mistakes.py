"""What a student is told about a wrong program, and about one that needs p4c."""

import re
from random import Random

import pytest
from compiler.running import FOLDER, program_text, run_on

from mrclab.compiler import build_program
from mrclab.compiler.builtin import compile_builtin
from mrclab.errors import InputError
from mrclab.switch import load_pipeline

TABLE = "action set(bit<8> v) {{ hdr.h.a = v; }} table t {{ key = {{ hdr.h.a: exact; }} actions = {{ set; }} {} }}"


@pytest.fixture
def complaint(tmp_path):
    def compile_text(text):
        (tmp_path / "p.p4").write_text(text, encoding="utf-8")
        with pytest.raises(InputError) as caught:
            compile_builtin(tmp_path / "p.p4")
        return str(caught.value)

    return compile_text


def test_a_message_shows_the_line_and_points_into_it(complaint, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert complaint(program_text("meta.kpet = 1;")).splitlines() == [
        "p.p4:13:14: meta_t has no field 'kpet'. Did you mean 'kept'?",
        "   13 |         meta.kpet = 1;",
        "      |              ^~~~",
    ]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("hdr.h.a = 1\n hdr.h.b = 2;", ":13:19: a ';' is missing after this"),
        ("if (true) {\n            hdr.h.a = 1;", ":13:19: a '}' is missing"),
        ("if (true)\n            hdr.h.a = 1;\n        }", ":15:9: there is a '}' too many"),
        ("if (hdr.h.isValid() { }", "expected ')'"),
        ("if (hdr.h.a = 1) { }", "To compare, write =="),
        ("hdr.h.a == 1;", "To assign, write ="),
        ("hdr.h.a++;", "Write: x = x + 1;"),
        ("if (true and false) { }", "Write &&"),
        ("while (true) { }", "no such loop"),
        ("hdr.h.a = 10.0.0.1;", "in hexadecimal"),
        ("hdr.h.a = 1; # note", "Comments start with //"),
        ("hdr.h.a = 1; /* note", "comment is never closed"),
        ("register<bit<8>>(4) r;", "move it above the apply block"),
        ("uint8_t x;", "Did you mean 'bit<8>'?"),
        ("mark_to_drp(std);", "Did you mean 'mark_to_drop'?"),
        ("hdr.h.setvalid();", "Did you mean 'setValid'?"),
        ("std.egress_spec = hdr.h.a;", "this is bit<8>, but bit<9> is needed. Cast it: (bit<9>)"),
        ("hdr.h.a = hdr.h.b + std.ingress_port;", "has bit<8> and bit<9>"),
        ("hdr.h.a = (int<8>) hdr.h.b;", "this is int<8>, but bit<8> is needed"),
        ("int<16> x = (int<16>) hdr.h.a;", "both width and sign"),
        ("hdr.h.a = hdr.h.b[8:1];", "lies outside it"),
        ("hdr.h.a = hdr.h.b[0:7];", "Write [7:0]"),
        ("if (hdr.h.a) { }", "Compare it"),
        ("if (hdr.h) { }", "add .isValid()"),
        ("hdr.h.a = hdr.h.b / 3;", "constant power of two"),
        ("hdr.h.a = hdr.h.b / -128;", "only unsigned numbers"),
        ("hdr.h = { 1, 2, 3 };", "has 4 parts, but this gives 3"),
        ("const bit<8> x = hdr.h.a;", "known when compiling"),
        ("bit<8> meta = 1;", "already a parameter"),
        ("verify(true, error.NoMatch);", "only in a parser"),
        ("recirculate_preserving_field_list(1);", "Move it to the egress"),
        ("recirculate(meta);", "Move it to the egress"),
        ("clone3(CloneType.I2E, 1, { hdr.h.a });", "only whole fields of the metadata"),
        ("resubmit({ meta.kept + 1 });", "only whole fields of the metadata"),
        ("digest(1, { });", "one or more numbers"),
        ("break;", "belongs in a for loop"),
        ("for (;;) { }", "never ends"),
        ("for (bit<8> i = 0; i < 2; i++) { }", "Write: x = x + 1;"),
        ("for (bit<8> i in 0 .. 2) { i = 1; }", "'i' is read-only"),
        ("for (bit<8> i in hdr.h.a) { }", "loop over a range"),
        ("for (bit<8> i in 0 .. 2) { } hdr.h.a = i;", "'i' is not declared"),
    ],
)
def test_mistakes_in_statements(complaint, body, message):
    assert message in complaint(program_text(body))


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"declared": "acton go() { }"}, "Did you mean 'action'?"),
        ({"declared": "table t { keys = { hdr.h.a: exact; } }"}, "Did you mean 'key'?"),
        ({"declared": "table t { key = { hdr.h.a: exakt; } actions = { } }"}, "Did you mean 'exact'?"),
        ({"declared": "action go() { } table t { actions = { goo; } }"}, "Did you mean 'go'?"),
        ({"declared": TABLE.format("default_action = set();")}, "'v' is missing"),
        (
            {"declared": TABLE.format("const entries = { 1 &&& 1: set(1); }"), "body": "t.apply();"},
            "is exact",
        ),
        ({"declared": TABLE.format(""), "body": "t.apply(); t.apply();"}, "applied in two places"),
        ({"declared": TABLE.format(""), "body": "for (bit<8> i in 0 .. 2) { t.apply(); }"}, "or in a loop"),
        ({"declared": TABLE.format("implementation = 4;")}, "action_profile or action_selector"),
        (
            {"declared": TABLE.format("implementation = action_profile(4); const entries = { 1: set(1); }")},
            "Add them at run time",
        ),
        (
            {
                "declared": "action_selector(HashAlgorithm.crc16, 4, 4) s;"
                "table t { key = { hdr.h.a: selector; } actions = { } implementation = s; }"
                "table u { key = { hdr.h.b: selector; } actions = { } implementation = s; }",
                "body": "t.apply(); u.apply();",
            },
            "shares In.s with In.t",
        ),
        ({"declared": "hdr.h.a = 1;"}, "Move the statement"),
        ({"declared": "action go(in bit<8> x) { x = 1; }"}, "Declare it inout"),
        (
            {
                "declared": TABLE.format("")
                + " action go(in bool b) { } table u { actions = { go(t.apply().hit); } }",
                "body": "u.apply();",
            },
            "cannot be applied in an action's argument",
        ),
        ({"top": "header odd_t { bit<7> x; }", "body": "odd_t odd;"}, ":9:8: header odd_t has 7 bits"),
        ({"top": "struct s { byte_t x; }"}, "Did you mean 'bytes_t'?"),
        ({"top": "bit<8> f(in bool b) { if (b) { return 1; } }"}, "without returning"),
        ({"top": "parser P() { state start { transition start; } }"}, "never ends"),
        ({"top": "parser P() { state start { transition acept; } }"}, "Did you mean 'accept'?"),
        ({"top": "control C() { }"}, "Add: apply { }"),
        ({"top": '#include "absent.p4"'}, "there is no file 'absent.p4'"),
        ({"top": '#include "p.p4"'}, "include itself"),
    ],
)
def test_mistakes_in_declarations(complaint, parts, message):
    assert message in complaint(program_text(**parts))


@pytest.mark.parametrize(
    ("parts", "name"),
    [
        ({"declared": "Checksum16() sum;"}, "the extern Checksum16"),
        ({"body": "mine();", "top": "extern void mine();"}, "the extern mine"),
        ({"declared": TABLE.format("entries = { 1: set(1); }")}, "entries that are not const"),
        ({"top": "parser P() { value_set<bit<8>>(4) v; }"}, "parser value sets"),
        ({"top": '@p4runtime_translation("x", 32) type bit<9> port_t;'}, "@p4runtime_translation"),
    ],
)
def test_what_is_missing_is_refused_by_name(complaint, parts, name):
    message = complaint(program_text(**parts))
    assert f"does not support {name}" in message
    assert "--compiler p4c" in message


def test_an_annotation_that_does_nothing_gets_one_warning(tmp_path):
    declared = '@defaultonyl action a() { } @defaultonyl @noWarn("unused") action b() { }'
    (tmp_path / "p.p4").write_text(program_text(declared=declared))
    warnings = compile_builtin(tmp_path / "p.p4").warnings
    assert "ignores @defaultonyl. Did you mean 'defaultonly'?" in warnings
    assert warnings.count("warning:") == 1


@pytest.mark.parametrize(
    ("declared", "message"),
    [
        (TABLE.format("").replace("exact", "selector"), "does nothing without a selector"),
        (TABLE.format("@max_group_size(2) implementation = action_profile(4);"), "has no groups"),
        ("@max_member_weight(2) action_selector(HashAlgorithm.crc16, 4, 4) t;", "sum_of_members"),
    ],
)
def test_what_only_a_selector_could_use_gets_a_warning(declared, message, tmp_path):
    (tmp_path / "p.p4").write_text(program_text("t.apply();" if "table" in declared else "", declared))
    assert message in compile_builtin(tmp_path / "p.p4").warnings


def test_a_number_that_does_not_fit_gets_a_warning(tmp_path):
    (tmp_path / "p.p4").write_text(program_text("hdr.h.a = 257;"))
    assert "257 does not fit in bit<8>, and becomes 1" in compile_builtin(tmp_path / "p.p4").warnings


@pytest.mark.parametrize(
    ("old", "new", "test"),
    [
        ("apply {\n", "apply { hdr.h = { hdr.h.d, hdr.h.c, hdr.h.b, hdr.h.a };\n", "expect 0 04030201 $"),
        ("transition accept;", "transition select(hdr.h.a) { 9: accept; }", "expect 1 01020304 $"),
    ],
    ids=["a header built from itself", "a select with no match"],
)
def test_where_p4c_departs_from_the_specification(old, new, test, switch, tmp_path):
    text = program_text("if (std.parser_error == error.NoMatch) { std.egress_spec = 1; }")
    (tmp_path / "p.p4").write_text(text.replace(old, new, 1))
    (tmp_path / "p.stf").write_text(f"packet 0 01020304\n{test}")
    assert run_on(switch, build_program(tmp_path / "p.p4", "builtin"), tmp_path / "p.stf").problems == []


@pytest.mark.parametrize("source", sorted(FOLDER.glob("*.p4")), ids=lambda path: path.stem)
def test_a_damaged_program_compiles_or_is_told_where_it_is_wrong(source, tmp_path):
    random = Random(source.name)
    text = re.sub(r'#include "(.*)"', lambda found: (FOLDER / found[1]).read_text(), source.read_text())
    words = re.findall(r"\w+\s*|\S\s*", text)
    for _ in range(10):
        damaged = list(words)
        damaged[random.randrange(len(words))] = random.choice(["", f" {random.choice(words)} "])
        (tmp_path / "p.p4").write_text("".join(damaged))
        try:
            pipeline = compile_builtin(tmp_path / "p.p4").json
        except InputError as error:
            assert re.search(r"\.p4:\d+:\d+: .*\n.*\|.*\n.*\^", str(error))
        else:
            assert load_pipeline(pipeline).schema
