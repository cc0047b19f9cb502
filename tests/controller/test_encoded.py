import pytest
from google.protobuf.message import DecodeError
from hypothesis import given
from hypothesis import strategies as st

from mrclab.bindings import p4runtime_pb2 as p4rt
from mrclab.encoded import TABLE_ENTRY, UPDATES, as_field, read_entity, take_field


@pytest.mark.parametrize("size", [0, 100, 127, 128, 20_000])
def test_joined_bytes_are_what_protobuf_would_make(size):
    entry = p4rt.TableEntry(table_id=2**31, metadata=bytes(size))
    entity = p4rt.Entity(table_entry=entry).SerializeToString()
    assert as_field(TABLE_ENTRY, entry.SerializeToString()) == entity
    assert take_field(entity, TABLE_ENTRY) == ([entry.SerializeToString()], b"")


def test_a_shared_entry_reads_as_the_entry():
    for action in None, {}, {"action": {"action_id": 7}}:
        entry = p4rt.TableEntry(table_id=3, priority=9, action=action, counter_data={})
        shared = read_entity(p4rt.Entity(table_entry=entry).SerializeToString()).table_entry
        assert (shared.table_id, shared.priority, shared.action) == (3, 9, entry.action)
        assert shared.HasField("action") == (action is not None)
        assert shared.HasField("counter_data") and not shared.HasField("meter_config")


def test_a_request_that_is_cut_short_is_refused():
    whole = p4rt.WriteRequest(
        updates=[{"entity": {"table_entry": {"metadata": bytes(200)}}}]
    ).SerializeToString()
    for size in range(1, len(whole)):
        with pytest.raises(DecodeError):
            take_field(whole[:size], UPDATES)


@given(st.binary(max_size=40))
def test_any_bytes_are_cut_up_or_refused(message):
    try:
        taken, others = take_field(message, UPDATES)
    except DecodeError:
        return
    assert len(others) + sum(map(len, taken)) <= len(message)
    assert take_field(others, UPDATES) == ([], others)
