import pytest

from mrclab.bindings import p4runtime_pb2
from mrclab.controller.p4info import Pipeline
from mrclab.errors import InputError
from mrclab.fabric.program import Entry, Prefix, Program, Range, Ternary

P4INFO = """
tables {
  preamble { id: 1 name: "In.a.acl" }
  match_fields { id: 1 name: "hdr.exact" bitwidth: 9 match_type: EXACT }
  match_fields { id: 2 name: "hdr.lpm" bitwidth: 16 match_type: LPM }
  match_fields { id: 3 name: "hdr.ternary" bitwidth: 8 match_type: TERNARY }
  match_fields { id: 4 name: "hdr.range" bitwidth: 8 match_type: RANGE }
  match_fields { id: 5 name: "hdr.optional" bitwidth: 8 match_type: OPTIONAL }
  action_refs { id: 10 }
}
tables { preamble { id: 2 name: "In.a.twin" } action_refs { id: 11 } }
tables { preamble { id: 3 name: "In.b.twin" } action_refs { id: 11 } }
actions { preamble { id: 10 name: "In.a.go" } params { id: 1 name: "port" bitwidth: 9 } }
actions { preamble { id: 11 name: "In.b.go" } }
"""


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    path = tmp_path_factory.mktemp("program") / "p4info.txtpb"
    path.write_text(P4INFO)
    return Pipeline(Program(path, path, ""))


def there_and_back(pipeline, entry):
    message = p4runtime_pb2.TableEntry()
    pipeline.encode(entry, message)
    return pipeline.decode(p4runtime_pb2.TableEntry.FromString(message.SerializeToString()))


def acl(**match):
    return Entry("acl", {"exact": 0, **match}, "go", {"port": 300}, priority=7)


def test_every_match_kind_survives(pipeline):
    entry = acl(exact=511, lpm=Prefix(0xAB00, 8), ternary=Ternary(4, 6), range=Range(0, 9), optional=0)
    assert there_and_back(pipeline, entry) == entry


@pytest.mark.parametrize(
    ("given", "held"),
    [
        (acl(lpm=Prefix(0, 0), ternary=Ternary(1, 0), range=Range(0, 255)), acl()),
        (
            acl(lpm=Prefix(0xABCD, 8), ternary=Ternary(7, 6)),
            acl(lpm=Prefix(0xAB00, 8), ternary=Ternary(6, 6)),
        ),
        (acl(lpm=1, ternary=2, range=3), acl(lpm=Prefix(1, 16), ternary=Ternary(2, 255), range=Range(3, 3))),
        (Entry("In.a.acl", {"hdr.exact": 0}, "a.go", {"port": 300}, 7), acl()),
        (Entry("In.b.twin", {}, "In.b.go"), Entry("b.twin", {}, "go")),
    ],
)
def test_entries_take_their_canonical_form(pipeline, given, held):
    assert there_and_back(pipeline, given) == held


@pytest.mark.parametrize(
    ("entry", "complaint"),
    [
        (Entry("acls", {}, "go"), "no table 'acls'. Did you mean 'acl'"),
        (Entry("twin", {}, "go"), "could be In.a.twin or In.b.twin"),
        (Entry("acl", {}, "go", {"port": 1}), "needs the key 'hdr.exact'"),
        (Entry("acl", {"exact": 0}, "go"), "needs the parameter 'port'"),
        (Entry("acl", {"exact": 0}, "b.go"), "no action of In.a.acl 'b.go'"),
        (acl(exact=512), "512 does not fit the 9 bits"),
        (acl(exact=-1), "-1 does not fit"),
        (acl(lpm=Prefix(0, 17)), "no prefix of 17"),
        (acl(lpm=Prefix(0x10000, 8)), "does not fit the 16 bits"),
        (acl(exact=Prefix(0, 1)), "is exact, which cannot take"),
    ],
)
def test_a_wrong_entry_is_refused_by_name(pipeline, entry, complaint):
    with pytest.raises(InputError, match=complaint):
        there_and_back(pipeline, entry)
