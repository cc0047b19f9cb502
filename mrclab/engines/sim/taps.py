"""Listening to lines. A line that nobody listens to delivers straight to its node, at no cost."""

from collections.abc import Callable, Sequence

from mrclab.engines.sim.line import Line

Receiver = Callable[[bytes, int, float], None]
Listener = Callable[[Line, bytes, float], None]


class Taps:
    def __init__(self) -> None:
        self._tapped: dict[Line, tuple[Receiver, tuple[Listener, ...]]] = {}

    def attach(self, line: Line, receive: Receiver) -> None:
        """Put a node at the end of a line. Listeners stay, so they outlast a switch's reboot."""
        self._join(line, receive, self._tapped[line][1] if line in self._tapped else ())

    def add(self, lines: Sequence[Line], listener: Listener) -> None:
        for line in lines:
            receive, listeners = self._tapped.get(line, (line.deliver, ()))
            self._join(line, receive, (*listeners, listener))

    def remove(self, listener: Listener) -> None:
        for line, (receive, listeners) in list(self._tapped.items()):
            self._join(line, receive, tuple(other for other in listeners if other is not listener))

    def _join(self, line: Line, receive: Receiver, listeners: tuple[Listener, ...]) -> None:
        if not listeners:
            self._tapped.pop(line, None)
            line.deliver = receive
            return

        def deliver(frame: bytes, port: int, now: float) -> None:
            for listener in listeners:
                listener(line, frame, now)
            receive(frame, port, now)

        self._tapped[line] = receive, listeners
        line.deliver = deliver
