from math import inf
from time import process_time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mrclab.engines.sim.agenda import Agenda
from mrclab.engines.sim.line import Line
from mrclab.fabric.graph import Wire


def arrivals(sends, delay, buffer=inf):
    """On a line of one byte per second. Each send is (time, length, priority)."""
    agenda, seen = Agenda(), {}
    line = Line(Wire("a", 1, "b", 1, 8, delay), buffer, agenda)
    line.deliver = lambda frame, port, now: seen.update({frame[0]: now})
    for index, (time, length, priority) in enumerate(sends):
        frame = bytes([index]) * length
        agenda.add(time, lambda now, frame=frame, priority=priority: line.send(frame, priority, now))
    agenda.run(inf)
    return seen


def textbook(sends, delay):
    waiting, now, seen = dict(enumerate(sends)), 0, {}
    while waiting:
        now = max(now, min(time for time, _, _ in waiting.values()))
        index = min((-priority, time, i) for i, (time, _, priority) in waiting.items() if time <= now)[2]
        now += waiting.pop(index)[1]
        seen[index] = now + delay
    return seen


@given(
    st.lists(st.tuples(st.integers(0, 60), st.integers(1, 9), st.integers(0, 1)), max_size=25),
    st.integers(0, 30),
    st.sampled_from([1000, inf]),
)
def test_is_a_strict_priority_queue(sends, delay, buffer):
    sends = [(time + index / 64, length, priority) for index, (time, length, priority) in enumerate(sends)]
    assert arrivals(sends, delay, buffer) == pytest.approx(textbook(sends, delay))


def test_a_full_buffer_drops_data_but_not_control():
    assert arrivals([(0, 4, 0), (0, 4, 0), (0, 4, 0), (0, 3, 1)], 1, buffer=10) == {0: 5, 3: 8, 1: 12}


def test_a_frame_costs_no_more_on_a_long_link():
    def cpu_s_per_frame(frames):
        agenda, frame = Agenda(), bytes(4096)
        line = Line(Wire("a", 1, "b", 1, 8 * len(frame), frames), 2 * len(frame), agenda)
        line.deliver = lambda frame, port, now: None
        for second in range(frames):
            line.send(frame, 0, second)
        began_s = process_time()
        agenda.run(inf)
        return (process_time() - began_s) / frames

    assert cpu_s_per_frame(300_000) < 5 * cpu_s_per_frame(20_000)
