"""Logs, registers, table writes, clones, groups, the CPU port, digests and idle entries, on every target."""

from dataclasses import replace
from pathlib import Path

import pytest

from mrclab import InputError, Lab, MrclabError
from mrclab.cli.prompt import Prompt
from mrclab.fabric.program import CPU_PORT, CloneSession, Count, Entry, MulticastGroup, Ternary, short_names
from mrclab.results.reader import read_log
from mrclab.runs import messages, unserved

pytestmark = pytest.mark.filterwarnings("ignore:.*DSCP chooses its queue")

PROGRAM = Path(__file__).with_name("usual.p4")
ECHO, CLONE, MULTICAST, LEARN, LOOK_UP, SELECT = range(6)
SWITCH, PATIENCE = "p1l1", "20s"
PICKS = [1, 2, 2, 3, 2, 1]  # as BMv2 makes them


def entries(controller, switch):
    yield CloneSession(5, [(CPU_PORT, 9)])
    yield MulticastGroup(7, [(CPU_PORT, 1), (CPU_PORT, 2)])
    for number in range(100, 106):  # more than the profile has room for, unless they share a member
        yield Entry("profiled", {"number": Ternary(number, 0xFFFF)}, "add", {"amount": 30}, priority=1)
    for amount in (1, 2, 3):
        yield Entry("selected", {"what": SELECT}, "add", {"amount": amount})


@pytest.fixture(
    scope="module",
    params=[
        pytest.param({"engine": "sim"}, id="sim"),
        pytest.param({"switch": "embedded"}, id="embedded", marks=pytest.mark.mininet),
        pytest.param({"switch": "bmv2"}, id="bmv2", marks=[pytest.mark.mininet, pytest.mark.bmv2]),
    ],
)
def lab(request, tmp_path_factory):
    options = {
        "engine": "mininet",
        "compiler": "builtin",
        "out": tmp_path_factory.mktemp("run"),
        **request.param,
    }
    with Lab("tiny", p4=PROGRAM, entries=entries, **options) as lab:
        yield lab


def ask(lab, what, number=0, switch=SWITCH):
    lab.packet_out(switch, b"hello", what=what, number=number)
    return lab.packets_in.next(PATIENCE).metadata["result"]


def writes(lab):
    return lab.engine.control.table_writes_after_boot()


def test_a_packet_goes_out_and_comes_in_and_is_logged(lab):
    lab.packet_out(SWITCH, b"hello", what=ECHO, number=1234)
    packet = lab.packets_in.next(PATIENCE)
    assert (packet.node, packet.payload) == (SWITCH, b"hello")
    assert packet.metadata == {"result": 0, "came_by": CPU_PORT, "pad": 0}
    assert lab.session.wait(lambda: any(line.text == "order 0 for 1234" for line in lab.p4_log), lab.now + 20)
    time, rest = (lab.folder / "p4.log").read_text().splitlines()[-1].split(" ", 1)
    assert rest == "p1l1 order 0 for 1234" and -0.002 < float(time) <= lab.now
    assert lab.counters(SWITCH)["by_number"] == {1234: Count(1, 8)}
    lab.session.log.flush()
    assert [event.hex for event in read_log(lab.folder) if event.kind == "packet_in"] == [b"hello".hex()]


def test_registers(lab):
    ask(lab, LOOK_UP, 77)
    if lab.switch_name == "bmv2":
        with pytest.raises(InputError, match="Use --switch embedded"):
            lab.registers(SWITCH)
    else:
        assert lab.registers(SWITCH)["Last"][LOOK_UP] == lab.register_value(SWITCH, "Last", LOOK_UP) == 77


def test_a_selector_spreads_and_its_group_can_change(lab):
    picks = [ask(lab, SELECT, number) for number in range(6)]
    assert picks == PICKS
    group = [Entry("selected", {"what": SELECT}, "add", {"amount": amount}) for amount in (8, 9)]
    lab.change_entries(SWITCH, *group)
    assert {ask(lab, SELECT, number) for number in range(12)} == {8, 9}
    assert [e.params for e in lab.tables(SWITCH) if e.table.endswith("selected")] == [e.params for e in group]


def test_a_profile_s_unused_members_make_room(lab):
    for amount in range(1, 7):
        lab.change_entries(SWITCH, Entry("profiled", {"number": 100}, "add", {"amount": amount}, priority=1))
    assert (ask(lab, LOOK_UP, 100), ask(lab, LOOK_UP, 101)) == (6, 30)


def test_writes_take_effect_and_are_counted(lab):
    entry, before = Entry("ageing", {"number": 9}, "add", {"amount": 4}), writes(lab)
    lab.add_entries(SWITCH, entry)
    assert ask(lab, LOOK_UP, 9) == 4
    assert lab.direct_counters(SWITCH) == {"hits": {"number=9": Count(1, 8)}}
    with pytest.raises(MrclabError, match=r"(?i)already"):
        lab.add_entries(SWITCH, entry)
    lab.change_entries(SWITCH, replace(entry, params={"amount": 5}))
    assert ask(lab, LOOK_UP, 9) == 5
    lab.delete_entries(SWITCH, Entry("ageing", {"number": 9}))
    assert ask(lab, LOOK_UP, 9) == 0 and writes(lab) == before + 3


def test_a_controller_learns_from_a_digest_and_forgets_what_is_idle(lab):
    def learn(digest):
        match = {"number": digest.fields["number"]}
        lab.add_entries(digest.node, Entry("ageing", match, "add", {"amount": 1}, idle_timeout_s=0.1))

    lab.digests.subscribe(learn)
    lab.packet_out(SWITCH, b"hello", what=LEARN, number=42)
    digest = lab.digests.next(PATIENCE)
    assert (digest.name, digest.fields) == ("learned_t", {"number": 42, "port": CPU_PORT})
    idle = lab.idle_entries.next(PATIENCE)
    assert (idle.node, idle.entry) == (SWITCH, Entry("ageing", {"number": 42})) and idle.t >= digest.t + 0.099
    assert ask(lab, LOOK_UP, 42) == 1
    lab.delete_entries(SWITCH, idle.entry)
    assert ask(lab, LOOK_UP, 42) == 0 and lab.idle_entries.count == 1


def test_sessions_and_groups_are_there_at_boot_and_after_a_reboot(lab):
    def copies():
        multicast = {ask(lab, MULTICAST, switch="p1s1"), lab.packets_in.next(PATIENCE).metadata["result"]}
        return ask(lab, CLONE, switch="p1s1"), multicast, ask(lab, LOOK_UP, 100, "p1s1")

    assert copies() == (9, {1, 2}, 30)
    lab.change_entries("p1s1", CloneSession(5, [(CPU_PORT, 4)]))
    assert ask(lab, CLONE, switch="p1s1") == 4
    reboot = lab.fault(do="reboot", switch="p1s1", for_="10ms")
    assert lab.session.wait(lambda: reboot.measure()["end_s"] and lab.is_on("p1s1"), lab.now + 30)
    assert copies() == (9, {1, 2}, 30)
    assert lab.write("h1", "h2", "8KiB").wait().verified


def test_at_the_prompt(lab, capsys):
    prompt = Prompt(lab)

    def said(line):
        prompt.execute(line)
        prompt.inside.show_news()
        return capsys.readouterr().out

    said("log follow p1l2")
    assert "Added" in said("entry add p1l2 ageing number=0x10 add(amount=21)")
    text = said("packetout p1l2 what=4 number=16 c0ffee")
    assert lab.packets_in.next(PATIENCE) and lab.session.wait(
        lambda: list(lab.p4_log)[-1].node == "p1l2", lab.now + 20
    )
    text += said("sleep 1ms")
    assert "p1l2 order 4 for 16" in text and "packet-in result=21 came_by=510 pad=0, 3 bytes: c0ffee" in text
    assert "order 4 for 16" in said("log p1l2 1") and "c0ffee" in said("messages p1l2")
    assert ["p1l2", "hits", "number=16", "1", "6"] in [
        line.split() for line in said("counters p1l2").splitlines()
    ]
    assert lab.switch_name == "bmv2" or said("registers p1l2 Last 4") == "16\n"
    assert lab.finish().switch_counters["hits"] == 1
    assert "Deleted" in said("entry delete p1l2 ageing number=16")
    for line, fix in [
        ("entry add p1l2 ageing number=1", "needs an action"),
        ("entry add p1l2 agein number=1 add amount=1", "ageing"),
        ("entry add p1l2 ageing number=x add amount=1", "not a value"),
        ("entry add p1l2 ageing 1 add amount=1", "needs a name"),
        ("entry add p1l2 my_sid sid=1 shift idle 1s", "support_timeout"),
        ("registers p1l2 Lost", "Last"),
        ("registers p1l2 Last 8", "its size is 8"),
        ("packetout p1l2 wat=1 00", "what"),
        ("packetout p1l2 what=256 00", "8 bits"),
        ("packetout p1l2 0g", "hexadecimal"),
    ]:
        with pytest.raises(InputError, match=fix):
            said(line)


def simulated(**options):
    return Lab("tiny", engine="sim", p4=PROGRAM, compiler="builtin", **options)


def test_each_cap_says_when_it_is_reached(tmp_path, monkeypatch):
    monkeypatch.setattr(messages, "MOST_LOG_LINES", 3)
    monkeypatch.setattr(messages, "MOST_EVENTS", 2)
    with simulated(entries=entries, out=tmp_path) as lab:
        assert [ask(lab, LOOK_UP, 100) for _ in range(5)] == [30] * 5
        of_events, of_lines = lab.finish().warnings
    assert "cap of 2 `packet_in` events" in of_events and "cap of 3 lines" in of_lines
    assert (tmp_path / "p4.log").read_text().splitlines()[3:] == [f"# {of_lines}"]
    assert sum(event.kind == "packet_in" for event in read_log(tmp_path)) == 2


def test_an_entry_that_is_hit_is_not_idle():
    with simulated(entries=entries) as lab:
        lab.add_entries(SWITCH, Entry("ageing", {"number": 1}, "add", {"amount": 1}, idle_timeout_s=1))
        for _ in range(4):
            assert lab.idle_entries.next("700ms") is None and ask(lab, LOOK_UP, 1) == 1
        hit_s = lab.now
        assert 1 <= lab.idle_entries.next().t - hit_s <= 1.1
        assert lab.idle_entries.next("5s") is None


def test_a_missing_session_or_group_is_a_warning():
    of_clones, of_groups = simulated().warnings
    assert "CloneSession(5, [PORT])" in of_clones and "MulticastGroup(7, [PORT])" in of_groups
    assert simulated(entries=lambda *_: [CloneSession(4, [1]), MulticastGroup(7, [1])]).warnings == [
        of_clones
    ]
    assert simulated(entries=entries).warnings == Lab(engine="sim", compiler="builtin").warnings == []


@pytest.mark.parametrize(
    ("item", "said"),
    [
        (CloneSession(0, [1]), "from 1 to 32,767"),
        (CloneSession(1, 1), "a list of ports"),
        (MulticastGroup(1, [99]), "no port 99"),
        (MulticastGroup(1, [1, 1]), "an instance of its own"),
        (Entry("ageing", {"number": 1}, "add", {"amount": 1}, idle_timeout_s="1s"), "a number of seconds"),
    ],
)
def test_a_wrong_item_is_refused_before_boot(item, said):
    with pytest.raises(InputError, match=said):
        simulated(entries=lambda *_: [item])


def test_many_counter_cells_are_a_warning_on_bmv2(monkeypatch):
    monkeypatch.setattr(unserved, "MANY_COUNTER_CELLS", 1999)
    lab = simulated(entries=entries)
    (text,) = unserved.unserved(lab.setup.program, lab.fabric, "bmv2", lab.setup.extra_entries)
    assert "all 2,000 cells" in text and not lab.warnings


def test_counters_with_one_last_name_are_kept_apart():
    assert short_names(["In.a.hits", "In.b.hits", "In.c"]) == {
        "In.a.hits": "a.hits",
        "In.b.hits": "b.hits",
        "In.c": "c",
    }
