"""DSCPs that put the default numbers to other uses, so that code which assumes a default goes wrong."""

OTHER_DSCPS = {
    "no_trim": 46,
    "trimmable": 16,
    "resent": 20,
    "trimmed": 47,
    "trimmed_last_hop": 4,
    "control": 12,
}


def dscp_of(frame):
    return (int.from_bytes(frame[14:16]) >> 6) & 0x3F
