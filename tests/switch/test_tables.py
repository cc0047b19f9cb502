import random
from dataclasses import replace

import pytest
from switch.programs import Program, assign, frames, typed

from mrclab.errors import InputError
from mrclab.fabric.program import Entry, Prefix, Range, Ternary


def program_with(keys, **options):
    """Its table writes the argument of `put` into the third byte; a miss writes 0xff."""
    program = Program(h={"a": 8, "b": 8, "out": 8, "branch": 8})
    put = program.action("I.put", [assign("h.out", typed("runtime_data", 0))], value=8)
    actions = [program.action("NoAction", []), put]
    program.ingress = [program.table("I.t", keys, actions, default=[0xFF], **options)]
    return program


def result(switch, a, b=0):
    return frames(switch, bytes([a, b, 0, 0]))[0][2]


def entry(match, value=1, priority=0):
    return Entry("I.t", match, "I.put", {"value": value}, priority)


def test_the_life_of_an_entry():
    switch = program_with({"h.a": "exact"}).switch()
    switch.insert(Entry("t", {"h.a": 0}, "put", {"value": 1}))
    assert (result(switch, 0), result(switch, 1)) == (1, 0xFF)
    assert switch.entries("t") == [entry({"h.a": 0})]
    switch.modify(entry({"h.a": 0}, 2))
    switch.set_default(entry({}, 3))
    assert (result(switch, 0), result(switch, 1)) == (2, 3)
    switch.delete(entry({"h.a": 0}))
    assert result(switch, 0) == 3
    for change in switch.modify, switch.delete:
        with pytest.raises(InputError, match="is not there"):
            change(entry({"h.a": 0}))


@pytest.mark.parametrize("const_default", [False, True])
@pytest.mark.parametrize(("hit", "miss"), [("__HIT__", "__MISS__"), ("NoAction", "I.put")])
def test_branching_on_a_hit_or_on_the_action(hit, miss, const_default):
    branches = {hit: [assign("h.branch", 1)], miss: [assign("h.branch", 2)]}
    switch = program_with({"h.a": "exact"}, branches=branches, const_default=const_default).switch()
    switch.insert(Entry("t", {"h.a": 5}, "NoAction"))
    assert [frames(switch, bytes([a, 0, 0, 0]))[0][2:] for a in (5, 6)] == [b"\0\1", b"\xff\2"]


def random_match(rng, kind):
    """A match, its test of a value, and how specific it is."""
    value, other = rng.randrange(8) << 5, rng.randrange(1, 8) << 5
    if kind == "exact":
        return value, lambda x: x == value, 0
    if kind == "lpm":
        length = rng.randint(1, 4)
        return Prefix(value & -256 >> length, length), lambda x: (x ^ value) >> 8 - length == 0, length
    if kind == "ternary":
        return Ternary(value & other, other), lambda x: (x ^ value) & other == 0, 0
    low, high = sorted([value, other])
    return Range(low, high), lambda x: low <= x <= high, 0


@pytest.mark.parametrize(
    "kinds",
    ["exact exact", "exact lpm", "lpm exact", "ternary lpm", "range exact", "ternary range", "range range"],
)
def test_lookups_agree_with_a_linear_search(kinds):
    rng = random.Random(kinds)
    keys = dict(zip(["h.a", "h.b"], kinds.split(), strict=True))
    switch = program_with(keys).switch()
    installed = {}
    for number in range(1, 60):
        (a, fits_a, rank_a), (b, fits_b, rank_b) = (random_match(rng, kind) for kind in keys.values())
        priority = rng.randint(1, 4) if "ternary" in kinds or "range" in kinds else 0
        new = entry({"h.a": a, "h.b": b}, number, priority)
        if installed.pop((a, b, priority), None):
            switch.delete(new)
        else:
            switch.insert(new)
            installed[a, b, priority] = new, fits_a, fits_b, (priority or rank_a + rank_b, -number)
    assert switch.entries("t") == [found[0] for found in installed.values()]
    for a in range(0, 256, 16):
        for b in range(0, 256, 16):
            hits = [
                (rank, e.params["value"]) for e, in_a, in_b, rank in installed.values() if in_a(a) and in_b(b)
            ]
            assert result(switch, a, b) == max(hits, default=(0, 0xFF))[1]


def test_a_key_that_is_left_out_matches_anything():
    switch = program_with({"h.a": "lpm"}).switch()
    switch.insert(entry({"h.a": Prefix(0, 0)}))
    assert result(switch, 200) == 1
    assert switch.entries("t") == [entry({})]


def test_constant_entries_keep_their_order_and_cannot_change():
    def constant(mask, value, priority):
        key = [{"match_type": "ternary", "key": "0x11", "mask": hex(mask)}]
        return {
            "match_key": key,
            "action_entry": {"action_id": 0, "action_data": [hex(value)]},
            "priority": priority,
        }

    switch = program_with({"h.a": "ternary"}, entries=[constant(0xF0, 1, 1), constant(0x0F, -2, 2)]).switch()
    assert [result(switch, a) for a in (0x11, 0x21, 0x22)] == [1, 0xFE, 0xFF]
    first = switch.entries("t")[0]
    for change, wanted in (
        (switch.insert, replace(first, priority=9)),
        (switch.modify, first),
        (switch.delete, first),
    ):
        with pytest.raises(InputError, match="constant"):
            change(wanted)


def test_a_direct_counter_counts_hits_and_survives_a_modification():
    switch = program_with({"h.a": "exact"}, with_counters=True).switch()
    switch.insert(entry({"h.a": 1}))
    assert [result(switch, a) for a in (1, 2)] == [1, 0xFF]
    switch.modify(entry({"h.a": 1}, 7))
    assert result(switch, 1) == 7
    assert switch.direct_counter(entry({"h.a": 1})) == (2, 8)
    assert switch.entries("t") == [entry({"h.a": 1}, 7)]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"table": "I.tt"}, "no table called 'I.tt'. Did you mean 'I.t'"),
        ({"action": "putt"}, "called 'putt'. Did you mean 'put'"),
        ({"match": {"h.aa": 1}}, "no key 'h.aa'. Did you mean 'h.a'"),
        ({"match": {"h.a": 1, "extra": 1}}, "no key 'extra'"),
        ({"match": {}}, "key 'h.a' is missing"),
        ({"match": {"h.a": 256}}, "0x100 does not fit in the 8 bits"),
        ({"match": {"h.a": -1}}, "does not fit"),
        ({"match": {"h.a": Prefix(0, 1)}}, "needs a whole number"),
        ({"match": {"h.a": 9}}, "already there"),
        ({"params": {"valu": 1}}, "no parameter 'valu'. Did you mean 'value'"),
        ({"params": {"value": 1, "extra": 1}}, "no parameter 'extra'"),
        ({"params": {}}, "parameter 'value' is missing"),
        ({"params": {"value": "1"}}, "needs a whole number"),
        ({"priority": 1}, "take no priority"),
        ({}, "full at 1 entries"),
    ],
)
def test_a_bad_entry_is_refused_and_changes_nothing(change, message):
    switch = program_with({"h.a": "exact"}, max_size=1).switch()
    switch.insert(entry({"h.a": 9}))
    with pytest.raises(InputError, match=message):
        switch.insert(replace(entry({"h.a": 1}), **change))
    assert switch.entries("t") == [entry({"h.a": 9})]


@pytest.mark.parametrize(
    ("kind", "match", "priority", "message"),
    [
        ("lpm", Prefix(1, 4), 0, "outside its prefix"),
        ("lpm", Prefix(0, 9), 0, "0 to 8 bits"),
        ("lpm", Ternary(1, 1), 0, "matched as lpm"),
        ("ternary", Ternary(1, 1), 0, "need a positive priority"),
        ("range", Range(2, 1), 1, "ends before it starts"),
    ],
)
def test_a_bad_match_is_refused(kind, match, priority, message):
    with pytest.raises(InputError, match=message):
        program_with({"h.a": kind}).switch().insert(entry({"h.a": match}, 1, priority))


def test_a_suffix_must_be_unique():
    program = Program(h={"a": 8})
    for name in "I.seen", "E.seen":
        program.add("counter_arrays", name, size=1, is_direct=False)
    with pytest.raises(InputError, match=r"more than one counter: I\.seen, E\.seen"):
        program.switch().counter("seen", 0)
    with pytest.raises(InputError, match="no index 1"):
        program.switch().counter("I.seen", 1)
