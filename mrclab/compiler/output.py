"""What either compiler gives."""

from typing import NamedTuple


class Output(NamedTuple):
    json: str  # for BMv2
    p4info: str  # in protobuf's text format
    warnings: str
