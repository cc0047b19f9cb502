"""Every claim, by name."""

from collections.abc import Sequence

from mrclab.claims import design, meta, press, production, testbeds, versus_roce
from mrclab.claims.judging import Claim
from mrclab.errors import InputError, suggest

CLAIMS = {
    claim.name: claim
    for part in (design, testbeds, versus_roce, production, meta, press)
    for claim in part.CLAIMS
}


def choose(names: Sequence[str]) -> list[Claim]:
    """In the page's order. No names means all."""
    wanted = [name.strip().lower() for name in names]
    for name in wanted:
        if name not in CLAIMS:
            raise InputError(
                f"there is no claim '{name}'. {suggest(name, CLAIMS)} `mrclab claims --list` shows them all."
            )
    return [claim for name, claim in CLAIMS.items() if name in wanted or not wanted]
