"""The agent's side of a program's socket, whatever the program sends."""

from contextlib import suppress

from hypothesis import given
from hypothesis import strategies as st

from mrclab.fabric.graph import load_fabric
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Buffer
from mrclab.hosts.programs.protocol import FIELDS, Kind, ProtocolError, Reader, pack
from mrclab.hosts.programs.service import Service
from mrclab.spec.transport import TransportSpec

FABRIC = load_fabric("default")
NUMBERS = {"I": st.sampled_from([0, 257, 258, 2**32 - 1]), "Q": st.sampled_from([0, 9, 2**64 - 1])}
NUMBERS |= {"?": st.booleans(), "d": st.floats(allow_nan=False)}


@st.composite
def messages(draw):
    kind = draw(st.sampled_from([kind for kind in Kind if kind is not Kind.WELCOME]))
    fields = tuple(draw(NUMBERS[code]) for code in FIELDS[kind].format.removeprefix("<"))
    return kind, fields, draw(st.sampled_from([b"", b"h1", b"h3", b"fd00:0:2::4", b"\xff" * 5000]))


@given(st.lists(messages()), st.integers(1, 3000))
def test_a_stream_gives_the_same_messages_however_it_is_cut(sent, step):
    stream, reader = b"".join(pack(kind, *fields, tail=tail) for kind, fields, tail in sent), Reader()
    assert [
        each for at in range(0, len(stream), step) for each in reader.feed(stream[at : at + step])
    ] == sent


@given(st.lists(messages()))
def test_no_message_stops_an_agent_or_leaves_anything_registered(sent):
    agent = Agent(FABRIC, "h1", TransportSpec(), 1, real_time=False)
    service = Service(agent, "a", agent.reserve_qpns(8), lambda key, size, pointer: Buffer(9), lambda _: None)
    for kind, fields, tail in [(Kind.CONNECT, (257, 0, 5, 0), b"h3"), *sent]:
        with suppress(ProtocolError):
            service.handle(next(Reader().feed(pack(kind, *fields, tail=tail))), 0.0)
        agent.poll(0.0)
    service.close(0.0)
    assert not agent.services and not any(agent.nic.memory.place(key, 0, b"") for key in (0, 257, 258))
