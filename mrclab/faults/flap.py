"""A link or one path is down for the first half of each period."""

from mrclab.faults.directed import Directed
from mrclab.faults.plant import Timeline
from mrclab.faults.repeating import Repeating


class Flap(Repeating, Directed):
    word = "flap"
    targets = ("link", "path")
    past_tense = "flapped"
    most_per_rtt = 2

    def run(self, timeline: Timeline, count: int = 0) -> None:
        if self.duration is None or (count + 0.001) * self.period < self.duration:
            timeline.begin(timeline.wires, until_s=timeline.at_s + (count + 0.5) * self.period)
            timeline.while_active(
                timeline.at_s + (count + 1) * self.period, lambda: self.run(timeline, count + 1)
            )

    @property
    def state(self) -> str:
        return "flapping"

    @property
    def look_between_outages(self) -> str:
        return "flap"
