"""SIGTERM acts as Ctrl-C, so that `kill`, `timeout` and a batch scheduler leave a whole folder."""

import os
import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import FrameType


@contextmanager
def on_sigterm(handler: Callable[[int, FrameType | None], object]) -> Iterator[None]:
    before = signal.signal(signal.SIGTERM, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def leave_prompt(number: int, frame: FrameType | None) -> None:
    """At a terminal Ctrl-C ends only one command, so this ends the input as well."""
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    ctrl_c = signal.getsignal(signal.SIGINT)
    if not callable(ctrl_c):  # a shell starts its background jobs with SIGINT ignored
        raise KeyboardInterrupt
    ctrl_c(signal.SIGINT, frame)
