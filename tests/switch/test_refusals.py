"""JSON that is wrong, or that asks for what the switch lacks, is refused at load."""

import copy
import json
import random

import pytest
from switch.programs import Program, assign, call, extract, frames, op, typed, when

from mrclab.errors import InputError
from mrclab.fabric.program import Entry
from mrclab.switch import Switch, load_pipeline


def sample():
    program = Program(h={"a": 8, "b": 8}, meta={"m": 16})
    program.stack("s", {"x": 8}, 2)
    program.state("start", [extract("h")], ["h.a"], [(1, 1, "more")])
    program.state("more", [extract("s", "stack")], [typed("lookahead", [0, 1])], [(1, None, "more")])
    program.add("counter_arrays", "seen", size=4, is_direct=False)
    program.add("register_arrays", "last", size=4, bitwidth=8)
    program.add("field_lists", "kept", id=1, elements=[typed("field", ["meta", "m"])])
    program.add("calculations", "sum", algo="csum16", input=[typed("field", ["h", "a"])])
    program.add("checksums", "check", type="generic", target=["h", "b"], calculation="sum")
    put = program.action("put", [assign("h.b", op("+", typed("runtime_data", 0), "meta.m"))], value=8)
    key = [{"match_type": "lpm", "key": "0x80", "prefix_length": 1}]
    entries = [{"match_key": key, "action_entry": {"action_id": 0, "action_data": ["0x01"]}}]
    program.ingress = [
        program.table("t", {"h.a": "lpm"}, [put], default=[2], entries=entries),
        when(op(">", "h.b", 1), [call("count", typed("counter_array", "seen"), "h.a")]),
        call("register_write", typed("register_array", "last"), 1, "h.a"),
        call("clone_ingress_pkt_to_egress", 1, 1),
    ]
    return program.document()


def table(document):
    return next(table for table in document["pipelines"][0]["tables"] if table["name"] == "t")


def primitive(document):
    return document["actions"][0]["primitives"][0]


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        (lambda d: d, {"extern_instances": [{"name": "e"}]}, "does not support externs"),
        (lambda d: d, {"novelties": [1]}, "does not support the section 'novelties'"),
        (lambda d: d, {"__meta__": {"version": [3, 0]}}, "version 3"),
        (lambda d: d, {"parsers": []}, "none is called 'parser'"),
        (table, {"type": "indirect_ws"}, r"tables\[t\].action_profile: expected a"),
        (primitive, call("generate_digest", 0, 1), "not the id of a learn list"),
        (table, {"next_tables": {"put": "t"}}, "a loop in a control"),
        (table, {"next_tables": {"put": "nowhere"}}, "no table or condition 'nowhere'"),
        (lambda d: table(d)["key"][0], {"match_type": "selector"}, "match kind 'selector'"),
        (lambda d: d["calculations"][0], {"algo": "md5"}, "hash algorithm 'md5'"),
        (primitive, call("teleport"), "the primitive 'teleport'"),
        (primitive, call("_jump", "h.a"), "a jump to a computed place"),
        (primitive, call("assign", "h.a"), "takes 2 parameters"),
        (primitive, assign("h.a", op("**", 1, 2)), r"operator '\*\*'"),
        (primitive, assign("hh.a", 1), "no header 'hh'. Did you mean 'h'"),
        (primitive, assign("h.a", typed("hexstr", "1+1")), "expected a hexadecimal string"),
        (primitive, call("x") | {"source_info": {"filename": "my.p4", "line": 7}}, r"\(my.p4, line 7\)"),
    ],
)
def test_a_refusal_names_the_file_and_the_construct(part, change, message):
    document = sample()
    part(document).update(change)
    with pytest.raises(InputError, match=f"^my.json: .*{message}"):
        load_pipeline(json.dumps(document), "my.json")


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", "null", b"\xff\xfe\0", "[" * 100_000], ids=range(7))
def test_what_is_not_a_program_at_all(text):
    with pytest.raises(InputError):
        load_pipeline(text)


def test_nesting_beyond_what_python_allows():
    program = Program(h={"a": 8, "b": 8})
    for _ in range(110):
        program.ingress = [assign("h.a", op("+", "h.a", 1)), when(op(">", "h.a", "h.b"), program.ingress)]
    with pytest.raises(InputError, match="nested this deeply"):
        load_pipeline(program.text())


@pytest.mark.parametrize(
    "name", ["x = 1\nraise SystemExit", "frame", "{0}{", "class", "é", "9", "pack_B(", "'''"]
)
def test_names_never_become_code(name):
    program = Program(**{name: {name: 8}})
    field = typed("field", [name, name])
    action = program.action(name, [assign(field, op("+", field, typed("runtime_data", 0)))], **{name: 8})
    program.ingress = [program.table(name, {f"{name}.{name}": "exact"}, [action], default=[1])]
    switch = program.switch()
    switch.insert(Entry(name, {f"{name}.{name}": 5}, name, {name: 2}))
    assert frames(switch, b"\5") + frames(switch, b"\1") == [b"\7", b"\2"]


def places(node):
    for key, child in node.items() if isinstance(node, dict) else enumerate(node):
        yield node, key
        if isinstance(child, dict | list):
            yield from places(child)


def damage(document, rng):
    everywhere = list(places(document))
    (parent, key), (donor, donor_key) = rng.sample(everywhere, 2)
    if rng.random() < 0.2:
        del parent[key]
    else:
        oddities = [None, True, -1, 0, 3, 2**70, 1.5, "", "*", "-0x1", [], {}, [[]]]
        parent[key] = copy.deepcopy(rng.choice([donor[donor_key], rng.choice(oddities)]))


@pytest.mark.parametrize("seed", range(4))
def test_damaged_json_is_refused_or_runs(seed):
    rng = random.Random(seed)
    for _ in range(50):
        document = sample()
        damage(document, rng)
        try:
            pipeline = load_pipeline(json.dumps(document))
        except InputError:
            continue
        for size in range(6):
            Switch(pipeline).process(rng.randbytes(size), 1, 1)
