"""Each construct of the JSON, on a program small enough to check by eye."""

import logging
import subprocess
import sys
import zlib

import pytest
from switch.programs import DROP, ERRORS, Program, assign, call, extract, frames, op, typed, when

from mrclab.errors import MrclabError
from mrclab.fabric.program import Count
from mrclab.switch import Switch, load_pipeline
from mrclab.switch.hashes import ALGORITHMS
from mrclab.switch.replication import Replica
from mrclab.switch.runtime import Rates

BYTES = {"a": 8, "b": 8}


def test_importing_the_switch_needs_no_grpc_and_no_linux():
    absent = dict.fromkeys(["grpc", "google.protobuf", "fcntl", "resource"])
    script = f"import sys; sys.modules.update({absent}); import mrclab.switch"
    subprocess.run([sys.executable, "-c", script], check=True)


def test_pipelines_are_cached_by_content_and_switches_share_no_state():
    program = Program(h=BYTES)
    program.add("counter_arrays", "I.seen", size=4, is_direct=False)
    program.ingress = [call("count", typed("counter_array", "I.seen"), "h.a")]
    pipeline = load_pipeline(program.text())
    assert load_pipeline(program.text().encode(), "another name") is pipeline
    first, second = Switch(pipeline), Switch(pipeline)
    for frame in b"\1\0", b"\1\0abc", b"\4\0":
        first.process(frame, 0, 0)
    assert first.counter_names() == ["I.seen"]
    assert [first.counter("seen", i) for i in range(4)] == [(0, 0), Count(2, 7), (0, 0), (0, 0)]
    assert second.counter("I.seen", 1) == (0, 0)


def test_a_frame_that_nothing_edits_is_not_copied():
    program = Program(h=BYTES)
    program.ingress = [assign("std.egress_spec", "h.a"), assign("std.priority", "h.b")]
    frame = b"\7\2payload"
    [(port, priority, sent)] = program.switch().process(frame, 0, 0)
    assert (port, priority) == (7, 2)
    assert sent is frame


def test_fields_that_are_only_moved_never_become_numbers():
    program = Program(h={"unread": 48, "address": 128, "hops": 8})
    shifted = op("|", op("&", "h.address", 0xFF << 120), op("&", op("<<", "h.address", 16), 2**120 - 1))
    program.ingress = [assign("h.address", shifted), assign("h.hops", op("-", "h.hops", 1))]
    switch = program.switch()
    assert frames(switch, b"unreadA12bcdefghijklmn\5rest") == [b"unreadAbcdefghijklmn\0\0\4rest"]
    for needless in "from_bytes", "to_bytes", "unread", "valid", "parser_state", "replicator":
        assert needless not in switch.pipeline.source


def test_the_target_fills_in_the_standard_metadata():
    program = Program(h={"came": 8, "went": 8, "time": 8, "before": 8, "after": 8}, extra=BYTES)
    program.ingress = [
        assign("h.came", "std.ingress_port"),
        assign("h.time", "std.ingress_global_timestamp"),
        assign("h.before", "std.packet_length"),
        assign("std.egress_spec", 9),
        call("remove_header", typed("header", "extra")),
    ]
    program.egress = [assign("h.went", "std.egress_port"), assign("h.after", "std.packet_length")]
    assert frames(program.switch(), bytes(7) + b"x", port=3, now=77) == [bytes([3, 9, 77, 8, 6]) + b"x"]


def test_exit_ends_only_its_own_control_and_either_control_can_drop():
    program = Program(h=BYTES)
    program.ingress = [when(op("==", "h.a", 1), [call("exit")]), when(op("!=", "h.a", 2), [DROP])]
    program.egress = [assign("h.b", 9), when(op("==", "h.a", 2), [DROP])]
    assert [frames(program.switch(), bytes([a, 0])) for a in range(3)] == [[], [b"\1\x09"], []]


def test_registers_wrap_and_ignore_an_index_out_of_range():
    program = Program(h=BYTES, meta={"old": 8})
    program.add("register_arrays", "sums", size=2, bitwidth=4)
    sums = typed("register_array", "sums")
    program.ingress = [
        assign("meta.old", 0x50),
        call("register_read", "meta.old", sums, "h.a"),
        call("register_write", sums, "h.a", op("+", "meta.old", "h.b")),
        assign("h.b", "meta.old"),
    ]
    switch = program.switch()
    assert [frames(switch, bytes([a, 9]))[0][1] for a in (1, 1, 1, 0, 2, 2)] == [0, 9, 2, 0, 0x50, 0x50]
    assert switch.register("sums", 1) == 11


def test_random_numbers_follow_the_seed_and_include_both_bounds():
    program = Program(h=BYTES)
    program.ingress = [call("modify_field_rng_uniform", "h.a", "h.b", 5)]

    def draws(seed, low):
        switch = program.switch(seed=seed)
        return [frames(switch, bytes([99, low]))[0][0] for _ in range(40)]

    assert draws(1, 3) == draws(1, 3) != draws(2, 3)
    assert set(draws(1, 3)) == {3, 4, 5}
    assert set(draws(1, 6)) == {99}


def test_jumps_inside_an_action():
    program = Program(h=BYTES)
    body = [
        call("_jump_if_zero", "h.a", 3),
        assign("h.b", 1),
        call("_jump", 4),
        assign("h.b", 2),
        assign("h.a", 7),
    ]
    program.ingress = [program.table("t", {}, [program.action("branch", body)], const_default=True)]
    assert [frames(program.switch(), bytes([a, 0])) for a in (5, 0)] == [[b"\7\1"], [b"\7\2"]]


def test_a_loop_inside_an_action():
    program = Program(h=BYTES)
    body = [assign("h.b", op("+", "h.b", 1)), assign("h.a", op("-", "h.a", 2))]
    loop = program.action("halve", [call("_jump_if_zero", "h.a", 4), *body, call("_jump", 0)])
    program.ingress = [program.table("t", {}, [loop], const_default=True)]
    assert [frames(program.switch(), bytes([a, 0])) for a in (0, 6)] == [[b"\0\0"], [b"\0\3"]]
    with pytest.raises(MrclabError, match="has not ended"):
        program.switch().process(b"\1\0", 0, 0)


@pytest.mark.parametrize(
    ("name", "expected"),
    [("crc16", 0xBB3D), ("crc32", 0xCBF43926), ("crcCCITT", 0x29B1), ("csum16", 0xF62A), ("xor16", 0x3908)],
)
def test_hashes_of_the_usual_check_string(name, expected):
    assert ALGORITHMS[name].function(b"123456789") == expected


def test_a_hash_skips_invalid_headers_and_pads_its_input():
    program = Program(h={"out": 32, "high": 4, "low": 4}, maybe=BYTES)
    inputs = [typed("field", ["h", "low"]), typed("field", ["maybe", "b"])]
    program.add("calculations", "c", algo="crc32", input=inputs)
    program.ingress = [
        call("modify_field_with_hash_based_offset", "h.out", 10, typed("calculation", "c"), 1000)
    ]
    for rest, hashed in (b"", b"\xb0"), (b"\0\xcd", b"\xbc\xd0"):
        [sent] = frames(program.switch(), bytes(4) + b"\xab" + rest)
        assert int.from_bytes(sent[:4]) == 10 + zlib.crc32(hashed) % 1000


def test_checksums_are_verified_and_updated():
    program = Program(h={"word": 16, "sum": 16})
    inputs = [typed("field", ["h", "word"]), typed("payload", None)]
    program.add("calculations", "c", algo="csum16", input=inputs)
    program.add("checksums", "sum", type="generic", target=["h", "sum"], calculation="c", if_cond=None)
    program.ingress = [assign("std.egress_spec", "std.checksum_error"), assign("h.word", 0x0102)]
    for given, port in ("0001feff", 1), ("0001fefe", 0):
        sent = program.switch().process(bytes.fromhex(given + "01"), 0, 0)
        assert list(sent) == [(port, 0, bytes.fromhex("0102fdfd01"))]


def test_meters_colour_by_two_rates():
    program = Program(h=BYTES)
    program.add("meter_arrays", "m", type="bytes", rate_count=2, size=1, is_direct=False)
    program.ingress = [call("execute_meter", typed("meter_array", "m"), 0, "h.a")]
    switch = program.switch(ticks_per_s=1000)
    assert frames(switch, b"\7\0") == [b"\0\0"]
    switch.set_meter("m", 0, Rates(committed_per_s=1000, committed_burst=2, peak_per_s=2000, peak_burst=4))
    assert [frames(switch, bytes(2), now=now)[0][0] for now in (0, 0, 0, 1, 2)] == [0, 1, 2, 1, 0]


def test_assertions_and_log_messages(caplog):
    program = Program(h=BYTES)
    values = typed("parameters_vector", [typed("field", ["h", "b"])])
    program.ingress = [call("log_msg", typed("string", "b is {}"), values), call("assert", "h.a")]
    with caplog.at_level(logging.INFO, "mrclab.switch"):
        assert frames(program.switch(), b"\1\x2a") == [b"\1\x2a"]
    assert caplog.messages == ["b is 42"]
    with pytest.raises(MrclabError, match="assertion"):
        program.switch().process(b"\0\0", 0, 0)


def parsed(program, frame):
    """The parser's verdict, and the frame that is left."""
    program.ingress.append(assign("std.egress_spec", "std.parser_error"))
    [(error, _, sent)] = program.switch().process(frame, 0, 0)
    return [*ERRORS, "ParserInvalidArgument"][error], sent


def labels():
    program = Program()
    program.stack("labels", {"label": 7, "last": 1}, 3)
    program.state(
        "start", [extract("labels", "stack")], [typed("stack_field", ["labels", "last"])], [(0, 1, "start")]
    )
    return program


@pytest.mark.parametrize(
    ("frame", "error", "sent"),
    [
        (b"\2\5xy", "NoError", b"\5xy"),
        (b"\2\4", "PacketTooShort", b"\4"),
        (b"\2\4\6\x09", "StackOutOfBounds", b"\4\6\x09"),
    ],
)
def test_a_parser_loop_fills_a_stack(frame, error, sent):
    program = labels()
    program.ingress = [call("pop", typed("header_stack", "labels"), 1)]
    assert parsed(program, frame) == (error, sent)


def test_push_and_an_index_known_only_at_run_time():
    program = labels()
    stack = typed("header_stack", "labels")
    label = op("access_field", op("dereference_header_stack", stack, "std.ingress_port"), 0)
    label["value"]["right"] = 0
    program.ingress = [
        call("push", stack, 1),
        call("add_header", typed("header", "labels[0]")),
        assign(label, 8),
    ]
    sent = [frames(program.switch(), b"\2\4\7x", port)[0] for port in (0, 2, 3)]
    assert sent == [b"\x10\2\4x", b"\0\2\x10x", b"\0\2\4x"]


@pytest.mark.parametrize(
    ("frame", "error", "sent"),
    [
        (b"\x10ab\5rest", "NoError", b"\x10ab\6rest"),
        (b"\0\5", "NoError", b"\0\6"),
        (b"\x0cab\5", "ParserInvalidArgument", b"\x0cab\5"),
        (b"\x18abc\5", "HeaderTooShort", b"\x18abc\5"),
        (b"\x10ab", "PacketTooShort", b"\x10ab"),
    ],
)
def test_varbits(frame, error, sent):
    program = Program(h={"bits": 8})
    program.header("options", {"data": "*", "after": 8}, max_length=3)
    program.state("start", [extract("h"), call("extract_VL", typed("regular", "options"), "h.bits")])
    program.ingress = [assign("options.after", op("+", "options.after", 1))]
    assert parsed(program, frame) == (error, sent)


@pytest.mark.parametrize(
    ("frame", "error", "sent"),
    [
        (b"\x41\x02\x03", "NoError", b"\2\x10"),
        (b"\x41\0\0", "NoMatch", b"\0\0"),
        (b"\x61\2\3", "NoError", b"\x61\2\3"),
    ],
)
def test_lookahead_advance_and_verify(frame, error, sent):
    program = Program(h=BYTES, meta={"peeked": 8})
    program.state(
        "start",
        [call("set", "meta.peeked", typed("lookahead", [4, 8]))],
        [typed("lookahead", [0, 4])],
        [(4, None, "four")],
    )
    check = call("verify", op("!=", "h.a", 0), ERRORS.index("NoMatch"))
    program.state("four", [call("advance", 8), extract("h"), check, call("set", "h.b", "meta.peeked")])
    assert parsed(program, frame) == (error, sent)


def test_a_parser_that_never_ends_times_out():
    program = Program(h=BYTES)
    program.state("start", [], default="start")
    assert parsed(program, b"ab") == ("ParserTimeout", b"ab")


def test_a_union_has_one_valid_member():
    program = Program(one={"a": 8}, two=BYTES)
    program.add("header_unions", "either", union_type="u", header_ids=[1, 2])
    program.state("start", [extract("one")])
    program.ingress = [call("add_header", typed("header", "two"))]
    assert frames(program.switch(), b"\7x") == [b"\0\0x"]


def redirecting():
    """Egress shows the instance type, the replica id, and which of two metadata fields survived."""
    program = Program(h={"mark": 8, "type": 8, "rid": 8, "kept": 8, "lost": 8}, meta={"kept": 8, "lost": 8})
    program.add("field_lists", "preserved", id=1, elements=[typed("field", ["meta", "kept"])])
    shown = {"type": "std.instance_type", "rid": "std.egress_rid", "kept": "meta.kept", "lost": "meta.lost"}
    program.egress = [assign(f"h.{name}", source) for name, source in shown.items()]
    return program


FIRST_PASS = [
    assign("meta.kept", 1),
    assign("meta.lost", 2),
    assign("h.mark", 3),
    assign("std.egress_spec", 4),
]
IS_NEW = op("==", "std.instance_type", 0)


def outputs(program):
    switch = program.switch()
    switch.multicast_groups[1] = switch.clone_sessions[1] = [Replica(6, 1), Replica(7, 2)]
    return sorted((port, list(frame)) for port, _, frame in switch.process(bytes(5), 0, 0))


@pytest.mark.parametrize(("group", "expected"), [(1, [(6, [3, 5, 1, 1, 2]), (7, [3, 5, 2, 1, 2])]), (2, [])])
def test_multicast(group, expected):
    program = redirecting()
    program.ingress = [*FIRST_PASS, assign("std.mcast_grp", group)]
    assert outputs(program) == expected


def test_an_ingress_clone_is_of_the_frame_as_it_came():
    program = redirecting()
    program.ingress = [*FIRST_PASS, call("clone_ingress_pkt_to_egress", 1, 1)]
    assert outputs(program) == [(4, [3, 0, 0, 1, 2]), (6, [0, 1, 1, 1, 0]), (7, [0, 1, 2, 1, 0])]


def test_an_egress_clone_keeps_the_edits_and_outlives_its_original():
    program = redirecting()
    program.ingress = FIRST_PASS
    program.egress.append(when(IS_NEW, [call("clone_egress_pkt_to_egress", 1, 1), DROP]))
    assert outputs(program) == [(6, [3, 2, 1, 1, 0]), (7, [3, 2, 2, 1, 0])]


def test_resubmission_forgets_the_edits_and_recirculation_keeps_them():
    again = [assign("std.egress_spec", "std.instance_type")]
    program = redirecting()
    program.ingress = [when(IS_NEW, [*FIRST_PASS, call("resubmit", 1)], again)]
    assert outputs(program) == [(6, [0, 0, 0, 1, 0])]
    program = redirecting()
    program.ingress = [when(IS_NEW, FIRST_PASS, again)]
    program.egress.append(when(op("d2b", "meta.lost"), [call("recirculate", 1)]))
    assert outputs(program) == [(4, [3, 0, 0, 1, 0])]


def test_a_packet_that_recirculates_for_ever_is_dropped():
    program = redirecting()
    program.egress.append(call("recirculate", 1))
    assert outputs(program) == []
