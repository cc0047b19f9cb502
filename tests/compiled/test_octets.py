"""The compiled primitives on bytes must do just what the plain ones do, errors included."""

import struct
from runpy import run_path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mrclab.acceleration.sources import on_disk
from mrclab.hosts.wire import octets

pytestmark = pytest.mark.compiled

PLAIN = run_path(str(on_disk("hosts/wire/octets.py")))
DATA = st.builds(bytes.__mul__, st.binary(max_size=40), st.sampled_from([1, 5, 100]))
PLACE = st.integers(-50, 50) | st.integers(0, 4100) | st.sampled_from([-(2**62), 2**62])
WORD = st.integers(0, 2**32 - 1)
NUMBER = WORD | st.integers(-(2**33), 2**33)
ONES = st.binary(max_size=150)
ARGUMENTS = {
    "u16": (DATA, PLACE),
    "u32": (DATA, PLACE),
    "u64": (DATA, PLACE),
    "part": (DATA, PLACE, PLACE),
    "two_words": (NUMBER, NUMBER),
    "five_words": (NUMBER,) * 5,
    "crc": (DATA, PLACE, PLACE, ONES, WORD),
    "join_with_crc": (st.lists(DATA | DATA.map(bytearray), max_size=5).map(tuple), PLACE, ONES, WORD),
}


def outcome(function, arguments):
    try:
        return function(*arguments)
    except (struct.error, ValueError) as error:
        return type(error)


def test_every_function_is_compared():
    own = {name for name, value in PLAIN.items() if getattr(value, "__module__", "") == PLAIN["__name__"]}
    assert own == ARGUMENTS.keys() and not octets.__file__.endswith(".py")


@pytest.mark.parametrize("name", ARGUMENTS)
@settings(max_examples=300)
@given(st.data())
def test_both_give_the_same(name, data):
    arguments = data.draw(st.tuples(*ARGUMENTS[name]))
    assert outcome(getattr(octets, name), arguments) == outcome(PLAIN[name], arguments)


def test_bytes_are_filled_again_only_when_nothing_holds_them():
    data = bytes(range(251)) * 10
    held = []
    for start in range(200):
        piece = octets.part(data, start, start + 1000)
        sealed = octets.join_with_crc((piece[:-4],), 0, b"", 0)
        octets.crc(sealed, 0, 1000, b"", 0)
        if start % 3 == 0:
            held.append((start, piece, memoryview(sealed)))
        if start % 5 == 0:
            assert hash(piece) == hash(data[start : start + 1000])
    for start, piece, sealed in held:
        assert piece == data[start : start + 1000] and sealed[:-4] == piece[:-4]
