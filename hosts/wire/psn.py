"""Packet sequence numbers. On the wire they wrap at 2**24. Everywhere else they count on."""

PSN_MASK = 0xFFFFFF
BITMAP_BITS = 64  # in a SACK


def psn_distance(psn: int, origin: int) -> int:
    """How far a 24-bit number is ahead of `origin`, or behind it if negative."""
    return ((psn - origin + 0x800000) & PSN_MASK) - 0x800000


def wrap(psn: int) -> int:
    """The 24 bits that go on the wire."""
    return psn & PSN_MASK


def unwrap(psn: int, near: int) -> int:
    """The number closest to `near` that looks like `psn` on the wire."""
    return near + ((psn - near + 0x800000) & PSN_MASK) - 0x800000


class PsnWindow:
    """The PSNs that have arrived: every one up to `cack`, and some beyond it."""

    def __init__(self, cack: int) -> None:
        self.cack = cack
        self.bits = 0  # bit i stands for cack + 1 + i

    def __contains__(self, psn: int) -> bool:
        return self._has(psn)

    def _has(self, psn: int) -> bool:
        return psn <= self.cack or (self.bits >> (psn - self.cack - 1)) & 1 == 1

    def add(self, psn: int) -> None:
        """This never moves `cack`."""
        if psn > self.cack:
            bit = psn - self.cack - 1
            self.bits |= 1 << bit

    def advance(self, steps: int = 1) -> None:
        """Move `cack` up."""
        self.cack += steps
        self.bits >>= steps

    @property
    def out_of_order(self) -> int:
        """How many PSNs beyond `cack` have arrived."""
        return self.bits.bit_count()

    @property
    def highest(self) -> int:
        """The highest PSN that has arrived."""
        return self.cack + self.bits.bit_length()

    def bitmap(self, start: int) -> int:
        """For a SACK: bit i says whether `start + i` has arrived."""
        known = self.cack + 1 - start  # how many PSNs from `start` on are covered by cack
        bits = (self.bits << known) | ((1 << known) - 1) if known > 0 else self.bits >> -known
        return bits & ((1 << BITMAP_BITS) - 1)

    def merge(self, cack: int, start: int, bitmap: int, trigger: int, end: int) -> list[int]:
        """Add all that a SACK reports below `end`. Returns the PSNs that are new, the highest first."""
        first = self.cack + 1
        steps = max(cack - self.cack, 0)
        # In the same form as `bits`: the bitmap, then all up to the new cack, then the trigger.
        reported = bitmap << (start - first) if start >= first else bitmap >> (first - start)
        reported |= (1 << steps) - 1
        if trigger >= first:
            reported |= 1 << (trigger - first)
        fresh = reported & ~self.bits & ((1 << (end - first)) - 1)
        self.bits |= fresh
        self.advance(steps)

        psns = []
        psn = first + fresh.bit_length()
        digits = format(fresh, "b")
        for digit in digits:
            psn -= 1
            if digit == "1":
                psns.append(psn)
        return psns
