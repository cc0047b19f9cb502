"""What counts of lost probes say of a rate of loss, and how surely."""

from math import exp, lgamma, log, sqrt

Z_95 = 1.96


def interval(sent: int, lost: int) -> tuple[float, float]:
    """Wilson's: the true share lies within it 19 times in 20."""
    middle = lost + Z_95**2 / 2
    spread = Z_95 * sqrt(lost * (sent - lost) / sent + Z_95**2 / 4)
    low, high = ((middle + sign * spread) / (sent + Z_95**2) for sign in (-1, 1))
    return (low if lost else 0.0), min(high, 1.0)


def chance_of_excess(sent: int, lost: int, other_sent: int, other_lost: int) -> float:
    """If two paths lose alike, the chance that so many of their losses, or more, fall to the first."""
    losses, share = lost + other_lost, sent / (sent + other_sent)
    return sum(
        exp(
            lgamma(losses + 1)
            - lgamma(own + 1)
            - lgamma(losses - own + 1)
            + own * log(share)
            + (losses - own) * log(1 - share)
        )
        for own in range(lost, losses + 1)
    )


def each_way(there_and_back: float, before: float = 0.0) -> float:
    """A link's loss in each direction, if both lose alike, from a round trip's and that of the links before it."""
    return 1 - sqrt(min((1 - there_and_back) / (1 - before), 1)) if before < 1 else 0.0
