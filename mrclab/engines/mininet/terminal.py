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
    """Run a method of Console. The lab is in another session, so Ctrl-C comes here and is passed on."""
    import termios  # Windows has none, and must get as far as being told to use the simulator

    sys.stdout.flush()
    sys.stderr.flush()
    with ExitStack() as stack:
        if os.isatty(0):
            stdin = 0
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
        else:  # a pipe holds the commands that follow
            stdin = os.open(os.devnull, os.O_RDONLY)
            stack.callback(os.close, stdin)
        if threading.current_thread() is threading.main_thread():
            before = signal.signal(signal.SIGINT, lambda *_: sandbox.ask(INIT, "interrupt"))
            stack.callback(signal.signal, signal.SIGINT, before)
        reply = sandbox.ask(NETWORK, method, *args)
        socket.send_fds(sandbox.terminal, [b"."], [stdin, 1, 2])
        reply.result(timeout_s=None)
