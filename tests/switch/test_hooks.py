"""Selectors, digests, idle timeouts, logs and registers, through the plain methods of `Switch`."""

import zlib
from dataclasses import replace

import pytest
from switch.programs import DROP, Program, assign, call, op, typed, when

from mrclab.errors import InputError
from mrclab.fabric.program import Entry


def routed(*selector, **options):
    program = Program(h={"to": 8, "flow": 8})
    forward = program.action("forward", [assign("std.egress_spec", typed("runtime_data", 0))], port=9)
    options |= program.profile("p", *selector)
    program.ingress = [program.table("t", {"h.to": "exact"}, [forward], **options)]
    return program.switch()


def route(to, port):
    return Entry("t", {"h.to": to}, "forward", {"port": port})


def port_of(switch, to, flow=0, now=0):
    return switch.process(bytes([to, flow]), 0, now)[0][0]


@pytest.mark.parametrize("selector", [(), ("crc32", ["h.flow"])])
def test_a_plain_entry_fills_a_table_with_a_profile(selector):
    switch = routed(*selector)
    switch.insert(route(1, 7))
    assert [port_of(switch, 1), port_of(switch, 2)] == [7, 0]
    assert switch.entries("t") == [route(1, 7)]


def test_a_selector_takes_its_hash_modulo_the_size_of_the_group():
    switch = routed("crc32", ["h.flow"], with_counters=True)
    members = [route(1, port) for port in (5, 3, 4)]
    switch.insert_group(members)
    expected = [(5, 3, 4)[zlib.crc32(bytes([flow])) % 3] for flow in range(20)]
    assert [port_of(switch, 1, flow) for flow in range(20)] == expected
    assert switch.entries("t") == members
    assert switch.direct_counter(members[0]).packets == 20


def test_a_group_needs_a_selector_and_one_key():
    with pytest.raises(InputError, match="no action selector"):
        routed().insert_group([route(1, 1)])
    with pytest.raises(InputError, match="same table, key and priority"):
        routed("crc16", ["h.flow"]).insert_group([route(1, 1), route(2, 1)])


def test_an_entry_is_idle_from_a_timeout_after_its_last_hit():
    switch = routed(support_timeout=True)
    busy, quiet, lasting = (route(to, 1) for to in range(3))
    for entry, timeout in (busy, 100), (quiet, 100), (lasting, 0):
        switch.insert(entry)
        switch.set_idle_timeout(entry, timeout, now=1000)
    port_of(switch, 0, now=1050)
    switch.modify(quiet := replace(quiet, params={"port": 2}))
    assert [switch.idle_entries(now) for now in (1099, 1100, 1150)] == [[], [quiet], [busy, quiet]]
    with pytest.raises(InputError, match="support_timeout"):
        routed().set_idle_timeout(busy, 1, 0)


def test_the_last_digest_is_sent_with_the_values_at_the_end_of_ingress():
    program = Program(h={"a": 8, "b": 8})
    program.ingress = [
        when(op(">", "h.a", 0), [program.digest("first", "h.a", "std.ingress_port")]),
        when(op(">", "h.a", 1), [program.digest("second", "h.b"), DROP]),
        assign("h.b", 9),
    ]
    switch, seen = program.switch(), []
    switch.on_digest = lambda *digest: seen.append(digest)
    for a in range(3):
        switch.process(bytes([a, 0]), 4, 0)
    assert seen == [("first", [1, 4]), ("second", [9])]


def test_a_digest_in_egress_is_refused():
    program = Program(h={"a": 8})
    program.egress = [program.digest("late", "h.a")]
    with pytest.raises(InputError, match="only from ingress"):
        program.switch()


def test_each_switch_has_its_own_log(caplog):
    program = Program(h={"a": 8})
    values = typed("parameters_vector", [typed("field", ["h", "a"])])
    program.ingress = [call("log_msg", typed("string", "a is {}"), values)]
    heard, unheard, lines = program.switch(), program.switch(), []
    heard.on_log = lines.append
    with caplog.at_level("INFO", "mrclab.switch"):
        heard.process(b"\1", 0, 0)
        unheard.process(b"\2", 0, 0)
    assert (lines, caplog.messages) == (["a is 1"], ["a is 2"])


def test_registers_list_the_cells_that_are_not_zero():
    program = Program(h={"index": 8, "value": 8})
    program.add("register_arrays", "I.r", size=8, bitwidth=8)
    program.ingress = [call("register_write", typed("register_array", "I.r"), "h.index", "h.value")]
    switch = program.switch()
    for frame in b"\5\1", b"\2\7", b"\5\0":
        switch.process(frame, 0, 0)
    switch.set_register("r", 0, 255)
    assert (switch.register_names(), switch.register_cells("r")) == (["I.r"], {0: 255, 2: 7})
    with pytest.raises(InputError, match="does not fit"):
        switch.set_register("r", 0, 256)
