"""A run with faults, beside its twin with none."""

from mrclab.results.result import Result


def time_lost_s(healthy: Result, faulty: Result) -> float | None:
    """None unless both are whole.

    A stream lasts as long whatever happens, so it loses the time that its missing bytes would have taken.
    """
    if healthy.failure or faulty.failure or not healthy.seconds:
        return None
    sizes = [sum(flow.bytes for flow in result.flows) for result in (healthy, faulty)]
    return faulty.seconds - healthy.seconds * (
        sizes[1] / sizes[0] if sizes[0] and not healthy.programs else 1
    )
