import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrclab.errors import InputError
from mrclab.inputs import units as u


@pytest.mark.parametrize(
    ("parse", "spellings", "value"),
    [
        (u.parse_rate, ["100G", "100 Gbps", "100gbit", "100Gb/s", "1e11", 100_000_000_000, "0.1 TBPS"], 1e11),
        (u.parse_size, ["4 MB", "4mb", "4e6", 4_000_000, "4_000_000 bytes", "4000kB"], 4_000_000),
        (u.parse_size, ["16MiB", "16 mib", "16Mi"], 2**24),
        (u.parse_time, ["1.5ms", "1500 us", "1500\N{MICRO SIGN}s", ".0015 S"], 0.0015),
        (u.parse_time, [0, "0", "0s"], 0),
        (u.parse_fraction, ["0.25%", "0.25 %", 0.0025, "2.5e-3"], 0.0025),
        (u.parse_quantity, ["30Mbps", 3e7, "30 Mb/s"], 3e7),
    ],
)
def test_spellings(parse, spellings, value):
    assert {parse(text) for text in spellings} == {value}


@pytest.mark.parametrize(
    ("parse", "text", "words"),
    [
        (u.parse_rate, 10, "has no unit"),
        (u.parse_rate, "10MB/s", "bytes or bits"),
        (u.parse_rate, "10 Mbsp", "not a unit of rate"),
        (u.parse_size, "4M", "decimal or binary"),
        (u.parse_size, "1,5MB", "comma"),
        (u.parse_size, "-1", "not a size"),
        (u.parse_time, 2, "has no unit"),
        (u.parse_fraction, 5, "5%"),
        (u.parse_fraction, "101%", "more than the whole"),
    ],
)
def test_refusals(parse, text, words):
    with pytest.raises(InputError, match=words):
        parse(text)


@given(st.floats(1e-12, 1e13))
def test_exact_forms_read_back(value):
    assert u.parse_time(u.exact_time(value)) == value == u.parse_rate(u.exact_rate(value))


@given(st.text("0123456789.eE+-_ ,%kMiBs/", max_size=12))
def test_any_text_is_a_value_or_a_message(text):
    for parse in (u.parse_rate, u.parse_size, u.parse_time, u.parse_fraction, u.parse_quantity):
        try:
            assert parse(text) >= 0
        except InputError as error:
            assert str(error).endswith(".")
