"""Lending the user's terminal to one command inside the lab."""

import os
import signal
import socket
import sys
import threading
from contextlib import ExitStack

from mrclab.engines.mininet.channel import INIT, NETWORK
from mrclab.engines.mininet.sandbox import Sandbox


def run_on_terminal(sandbox: Sandbox, method: str, *args: object) -> None:
    """Run a method of Console. The lab is in another session, so Ctrl-C comes here and is passed on.

    With no terminal, nobody is there to type the next command, so the interrupt is then raised here too.
    """
    import termios  # Windows has none, and must get as far as being told to use the simulator

    interrupted = False

    def pass_on(*_: object) -> None:
        nonlocal interrupted
        interrupted = True
        sandbox.ask(INIT, "interrupt")

    sys.stdout.flush()
    sys.stderr.flush()
    with ExitStack() as stack:
        # A pipe holds the commands that follow. A terminal is copied, since SIGTERM closes the prompt's.
        stdin = os.dup(0) if os.isatty(0) else os.open(os.devnull, os.O_RDONLY)
        stack.callback(os.close, stdin)
        if os.isatty(stdin):
            stack.callback(termios.tcsetattr, stdin, termios.TCSADRAIN, termios.tcgetattr(stdin))
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, pass_on)
            stack.callback(signal.signal, signal.SIGINT, before)
        reply = sandbox.ask(NETWORK, method, *args)
        socket.send_fds(sandbox.terminal, [b"."], [stdin, 1, 2])
        reply.result(timeout_s=None)
    if interrupted and not os.isatty(0):
        raise KeyboardInterrupt
