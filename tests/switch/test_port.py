from heapq import heappop, heappush
from itertools import count

from hypothesis import given
from hypothesis import strategies as st

from mrclab.switch.port import Ports
from mrclab.switch.shaped import Outlet, Shaping


class Bench:
    """One port that sends a byte in a second."""

    def __init__(self, buffer=1000):
        self.sent, self.timers, self.order, self.now = [], [], count(), 0
        self.link = Outlet(lambda frame: self.sent.append((self.now, frame)), Shaping(8, buffer))
        self.ports = Ports({1: self.link}, self.call_at, 1)
        self.ports.holds_all = True

    def call_at(self, when, function):
        heappush(self.timers, (when, next(self.order), function))

    def offer(self, when, priority, size, label=0):
        def leave(ticks, joined_depth, depth):
            return [(1, priority, bytes([label, ticks % 256, joined_depth, depth]).ljust(size))]

        self.call_at(when, lambda now: self.ports.send([(1, priority, (size, leave))], now))

    def run(self):
        while self.timers:
            self.now, _, function = heappop(self.timers)
            function(self.now)
        return [tuple(frame[:4]) for _, frame in self.sent]


def test_eight_priorities_each_with_its_own_depth():
    bench = Bench()
    for label, priority in enumerate([0, 0, 2, 7, 0, 2]):
        bench.offer(label, priority, 10, label)
    assert bench.run() == [
        (0, 0, 0, 0),
        (3, 10, 0, 0),
        (2, 20, 0, 1),
        (5, 30, 1, 0),
        (1, 40, 0, 1),
        (4, 50, 1, 0),
    ]


def test_a_full_buffer_drops_only_what_would_wait_too_long():
    bench = Bench(buffer=30)
    for label, priority in enumerate([0, 0, 0, 0, 1]):
        bench.offer(0, priority, 10, label)
    assert [label for label, *_ in bench.run()] == [0, 4, 1, 2] and bench.link.overflows == 1


def test_a_faster_link_shortens_the_wait_and_a_flush_ends_it():
    bench = Bench()
    for label in range(3):
        bench.offer(0, 0, 100, label)

    def speed_up(now):
        bench.link.set_rate(80, now)
        bench.ports.by_number[1].wake_when_free(now)

    bench.call_at(50, speed_up)
    bench.call_at(60, lambda now: bench.ports.flush())
    assert bench.run() == [(0, 0, 0, 0), (1, 55, 0, 1)]


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 7), st.integers(4, 30)), max_size=25))
def test_the_link_is_never_idle_or_doubly_used_while_packets_wait(packets):
    bench = Bench()
    for label, packet in enumerate(packets):
        bench.offer(*packet, label)
    bench.run()
    left, free_at = dict(enumerate(packets)), 0
    for when, frame in bench.sent:
        assert when == max(free_at, min(came for came, _, _ in left.values()))
        _, priority, size = left.pop(frame[0])
        assert all(other <= priority for came, other, _ in left.values() if came < when)
        free_at = when + size
    assert not left
