"""Path policies: which EV carries the next packet."""

from mrclab.hosts.policies.base import Feedback, Outcome, PathPolicy
from mrclab.hosts.policies.builtin import RandomSpray, Reps, RoundRobin
from mrclab.hosts.policies.rotation import Rotation

__all__ = ["POLICIES", "Feedback", "Outcome", "PathPolicy", "RandomSpray", "Reps", "Rotation", "RoundRobin"]

POLICIES: dict[str, type[PathPolicy]] = {
    "rotation": Rotation,
    "round-robin": RoundRobin,
    "random": RandomSpray,
    "reps": Reps,
}
