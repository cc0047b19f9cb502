"""Against the embedded switch's P4Runtime server, on loopback."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from threading import Event

import pytest

from mrclab.compiler import build_program
from mrclab.controller import client as client_module
from mrclab.controller.client import SwitchClient, WriteError
from mrclab.controller.entries import Controller
from mrclab.controller.p4info import Pipeline
from mrclab.errors import MrclabError
from mrclab.fabric.graph import load_fabric
from mrclab.fabric.program import Count, Entry
from mrclab.switch.p4runtime import Device, Server
from mrclab.switch.p4runtime import server as server_module

ENTRIES = Controller(load_fabric("default"), 1e-6).entries("p1l1")
EXTRA = Entry("usid_route", {"sid": 1}, "forward", {"port": 2})


@pytest.fixture(scope="module")
def pipeline():
    return Pipeline(build_program())


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:0")
    monkeypatch.delenv("no_proxy", raising=False)
    with Server("127.0.0.1:0", [Device(1)]) as server:
        yield server


@pytest.fixture
def client(server, pipeline, monkeypatch):
    monkeypatch.setattr(client_module, "BATCH_ENTRIES", 4)
    with closing(SwitchClient("p1l1", f"127.0.0.1:{server.port}", 1, pipeline)) as client:
        client.boot(ENTRIES)
        yield client


def test_a_switch_holds_what_was_installed(client):
    held = client.tables()
    assert len(held) == len(ENTRIES)
    assert all(entry in held for entry in ENTRIES)
    assert client.writes_after_boot() == 0


def test_boot_notices_an_entry_that_did_not_stick(client, monkeypatch):
    read = client.tables
    monkeypatch.setattr(client, "tables", lambda: read()[1:])
    with pytest.raises(MrclabError, match="but holds no such entry"):
        client.boot(ENTRIES)


def test_each_refused_entry_comes_with_its_reason(client):
    with pytest.raises(WriteError, match="p1l1 refused 1 of its entries") as caught:
        client.write("INSERT", [EXTRA, ENTRIES[0]])
    caught.value.__context__ = caught.value.__cause__ = None  # Dask, once imported, pickles those too
    [refusal] = pickle.loads(pickle.dumps(caught.value)).refusals
    assert (refusal.entry, refusal.code) == (ENTRIES[0], "ALREADY_EXISTS")
    assert client.writes_after_boot() == 1


def test_our_later_writes_are_counted(client):
    client.write("INSERT", [EXTRA])
    client.write("MODIFY", [replace(EXTRA, params={"port": 3})])
    client.write("DELETE", [EXTRA])
    assert client.writes_after_boot() == 3


def test_a_guests_writes_are_counted_and_the_controller_takes_over_again(client, pipeline):
    with closing(SwitchClient("guest", client.address, 1, pipeline, election_id=client.lend())) as guest:
        guest.write("INSERT", [EXTRA])
        guest.write("DELETE", [ENTRIES[0]])
    client.reclaim()
    assert client.writes_after_boot() == client.writes_after_boot() == 2
    client.write("DELETE", [EXTRA])


def test_counters_come_by_name_and_port(client, server):
    assert client.counters([1, 2]) == {}
    server.devices[1].process(bytes(60), 2, 0)
    assert client.counters([1, 2]) == {"dropped_not_ipv6": {2: Count(1, 60)}}


def test_a_switch_answers_while_anothers_program_is_compiled(pipeline, monkeypatch):
    has_begun, may_end = Event(), Event()
    with (
        Server("127.0.0.1:0", [Device(1), Device(2)]) as server,
        closing(SwitchClient("p1l1", f"127.0.0.1:{server.port}", 1, pipeline)) as running,
        closing(SwitchClient("p1l2", running.address, 2, pipeline)) as booting,
        ThreadPoolExecutor() as pool,
    ):
        running.boot(ENTRIES)
        server_module._start_compiling.cache_clear()
        monkeypatch.setattr(server_module, "compiled", lambda _: (has_begun.set(), may_end.wait(20)))
        boot = pool.submit(booting.boot, ENTRIES)
        assert has_begun.wait(20)
        running.write("INSERT", [EXTRA])
        assert not boot.done()
        may_end.set()
        boot.result()
        assert len(booting.tables()) == len(running.tables()) - 1


def test_a_missing_device_is_an_error_and_not_an_exit(server, pipeline):
    with pytest.raises(MrclabError, match="no P4Runtime server answers for device 2"):
        SwitchClient("p1l2", f"127.0.0.1:{server.port}", 2, pipeline)
