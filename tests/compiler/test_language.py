"""One program and packet test for each area of the language, in every pairing of compiler and switch."""

from pathlib import Path

import pytest
from compiler.real_bmv2 import booted
from compiler.running import run_on

from mrclab.compiler import build_program
from mrclab.controller.p4info import Pipeline
from mrclab.stf.runner import run_script
from mrclab.stf.script import read_script
from mrclab.stf.trace import Tracer
from mrclab.switch import Switch, load_pipeline

PROGRAMS = sorted(Path(__file__).with_name("programs").glob("*.p4"))
each_program = pytest.mark.parametrize("source", PROGRAMS, ids=lambda path: path.stem)


@each_program
def test_the_packets_come_out_as_expected(source, compiler, switch):
    verdict = run_on(switch, build_program(source, compiler), source.with_suffix(".stf"))
    assert verdict.problems == []
    assert verdict.received > 0


@each_program
def test_tracing_changes_no_packet(source, compiler):
    said = []
    tracer = Tracer(
        build_program(source, compiler).json_path.read_text(), source, lambda *line: said.append(line)
    )
    verdict = run_script(tracer.switch, read_script(source.with_suffix(".stf")), tracer.send)
    assert verdict.problems == []
    assert sum(text.startswith("  out of port") for text, _ in said) == verdict.received


def offered(program):
    """What a controller relies on. Ids are each compiler's own."""
    info = Pipeline(program).config.p4info
    actions = {
        a.preamble.id: (a.preamble.name, [(p.id, p.name, p.bitwidth) for p in a.params]) for a in info.actions
    }
    owned = (*info.direct_counters, *info.direct_meters, *info.action_profiles)
    names = {each.preamble.id: each.preamble.name for each in owned}
    tables = {
        table.preamble.name: (
            [(key.id, key.name, key.bitwidth, key.match_type) for key in table.match_fields],
            sorted((actions[use.id], use.scope) for use in table.action_refs),
            (table.size, table.is_const_table, table.idle_timeout_behavior),
            sorted(
                names[number] for number in (*table.direct_resource_ids, table.implementation_id) if number
            ),
        )
        for table in info.tables
    }
    others = {array.preamble.name: array.size for array in (*info.counters, *info.meters, *info.registers)}
    for profile in info.action_profiles:
        others[profile.preamble.name] = profile.size, profile.with_selector, profile.max_group_size
    for digest in info.digests:
        others[digest.preamble.name] = info.type_info.structs[digest.type_spec.struct.name]
    return tables, others


@pytest.mark.bmv2
@pytest.mark.parametrize("name", ["tables.p4", "state.p4", "selectors.p4", "mrc.p4"])
def test_both_compilers_offer_a_controller_the_same(name):
    source = None if name == "mrc.p4" else PROGRAMS[0].with_name(name)
    tables, arrays = offered(build_program(source, "builtin"))
    assert tables
    assert (tables, arrays) == offered(build_program(source, "p4c"))


def test_the_shipped_program_has_no_warnings(compiler):
    assert build_program(None, compiler).warnings == ""


@pytest.mark.bmv2
def test_bmv2_loads_the_shipped_program():
    with booted(build_program(None, "builtin")) as (client, _):
        assert client.counters([1]) == {}


def test_a_digest_holds_the_values_at_its_call(compiler):
    program = build_program(PROGRAMS[0].with_name("selectors.p4"), compiler)
    switch, digests = Switch(load_pipeline(program.json_path.read_text())), []
    switch.on_digest = lambda *digest: digests.append(digest)
    switch.process(bytes([9, 0, 0, 0]), 300, 0)
    assert digests == [("seen_t", [9, 300])]
