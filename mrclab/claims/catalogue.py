"""Every claim, by name."""

from collections.abc import Sequence

from mrclab.claims import meta, mrc, press
from mrclab.claims.judging import Claim
from mrclab.errors import InputError, suggest

CLAIMS = {claim.name: claim for claim in (*mrc.CLAIMS, *meta.CLAIMS, *press.CLAIMS)}


def choose(names: Sequence[str]) -> list[Claim]:
    """In the page's order. No names means all."""
    wanted = [name.strip().lower() for name in names]
    for name in wanted:
        if name not in CLAIMS:
            raise InputError(
                f"there is no claim '{name}'. {suggest(name, CLAIMS)} `mrclab claims --list` shows them all."
            )
    return [claim for name, claim in CLAIMS.items() if name in wanted or not wanted]
