"""Path policies: which EV carries the next packet."""

from mrclab.hosts.policies.base import Feedback, Outcome, PathPolicy
from mrclab.hosts.policies.builtin import RandomSpray, Reps, RoundRobin

__all__ = ["POLICIES", "Feedback", "Outcome", "PathPolicy", "RandomSpray", "Reps", "RoundRobin"]

POLICIES: dict[str, type[PathPolicy]] = {"round-robin": RoundRobin, "random": RandomSpray, "reps": Reps}
