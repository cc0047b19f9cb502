"""The process that holds the Mininet network, and runs lines of its prompt on the user's terminal."""

import os
import select
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.commands import SHELL_COMMANDS
from mrclab.engines.mininet.network import Network
from mrclab.model.errors import InputError, MrclabError, suggest

# isort: split
# After `network`, which makes Mininet importable.
from mininet.cli import CLI
from mininet.log import lg

INTERRUPT, QUIT = "\x03", "\x1c"
PATIENCE = 3  # the Ctrl-C at which a node's command is told to quit instead


@contextmanager
def _on_interrupt(handler: Callable[..., object]) -> Iterator[None]:
    before = signal.signal(signal.SIGINT, handler)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, before)


def _carry_on(*_: object) -> None:
    """A handler, since children would inherit SIG_IGN."""


def _run_child(command: list[str]) -> None:
    with _on_interrupt(_carry_on):  # the child gets the signal too, and decides for itself
        subprocess.run(command)


class Prompt(CLI):  # type: ignore[misc]
    def __init__(self, network: Network) -> None:
        # CLI's own constructor would start its loop.
        super(CLI, self).__init__()
        self.mn = network
        self.locals = {"net": network}

    def onecmd(self, line: str) -> None:
        if not (words := line.split()):
            return
        if words[0] in self.mn:
            self._run_on_node(self.mn[words[0]], line.strip())
        elif words[0] in SHELL_COMMANDS:
            super().onecmd(line)
        else:
            choices = [*SHELL_COMMANDS, *self.mn]
            raise InputError(f"there is no command or node '{words[0]}'. {suggest(words[0], choices)}")

    def _run_on_node(self, node: Any, line: str) -> None:
        # The node's shell would wait, unseen, for the rest of an unfinished command.
        command = line.removeprefix(node.name)
        syntax = subprocess.run(["bash", "-nc", "--", command], capture_output=True, text=True)
        if syntax.returncode or "here-document" in syntax.stderr:
            raise InputError(syntax.stderr.strip())
        if command.endswith("\\") and not command.endswith("\\\\"):
            raise InputError("a command must fit on one line.")
        if node.shell:
            _check_shell(node)
            if node.waiting:  # after sendCmd from `py`
                node.settle()
        self.default(line)

    def waitForNode(self, node: Any) -> None:
        """Unlike Mininet's own, this reads only a terminal, and loses no output to an interrupt."""
        interrupts = 0

        def interrupt(*_: object) -> None:
            nonlocal interrupts
            interrupts += 1
            node.write(INTERRUPT if interrupts < PATIENCE else QUIT)

        poller = select.poll()
        poller.register(node.stdout, select.POLLIN)
        if os.isatty(0):
            _run_child(["stty", "-icanon", "min", "1"])  # the supervisor puts the terminal back
            poller.register(0, select.POLLIN)
        with _on_interrupt(interrupt):
            while node.waiting:
                _check_shell(node)
                for descriptor, _ in poller.poll(200):
                    if descriptor != 0:
                        _show(node.monitor(0))
                    elif typed := os.read(0, 1024):
                        os.write(node.stdin.fileno(), typed)
                    else:
                        poller.unregister(0)
        if interrupts:
            raise KeyboardInterrupt

    def isatty(self) -> bool:
        return os.isatty(0)

    def do_sh(self, line: str) -> None:
        _run_child(["sh", "-c", line])

    def do_noecho(self, line: str) -> None:
        if self.isatty():
            _run_child(["stty", "-echo"])
        self.onecmd(line)

    def do_iperf(self, line: str) -> None:
        _require("iperf3")
        super().do_iperf(line)

    def do_iperfudp(self, line: str) -> None:
        _require("iperf3")
        super().do_iperfudp(line)

    def do_xterm(self, line: str) -> None:
        """Mininet's own would open the display to root, with xhost."""
        _require("xterm")
        if not os.environ.get("DISPLAY", "").startswith((":", "unix:")):
            raise MrclabError("xterm needs a display on this machine: the lab has no route to any other.")
        for name in line.split() or [""]:
            if name not in self.mn:
                raise InputError(f"xterm needs the name of a node. {suggest(name, self.mn)}")
            self.mn.terms.append(self.mn[name].popen(["xterm", "-title", name], stdout=None, stderr=None))


def _require(program: str) -> None:
    if not shutil.which(program):
        raise MrclabError(f"{program} is not installed. Try: sudo apt install {program}")


def _check_shell(node: Any) -> None:
    if node.shell.poll() is not None:
        node.waiting = False
        raise MrclabError(f"the shell of {node} has ended. Its traffic goes on; a new lab has a new shell.")


def _show(text: str) -> None:
    print(text.replace("\r\n", "\n"), end="", flush=True)


class Console:
    def __init__(self, boot: Boot) -> None:
        self._fabric = boot.setup.fabric
        self._terminals = socket.socket(fileno=boot.terminal)
        self._terminals.set_inheritable(False)

    def build(self) -> dict[str, int]:
        """Returns a process in each host's namespace."""
        network = Network(self._fabric)
        self._prompt = Prompt(network)
        return network.host_pids()

    def shell(self, line: str) -> None:
        before = {node: node.commands_sent for node in self._prompt.mn.values()}
        with self._users_terminal():
            try:
                with _on_interrupt(signal.default_int_handler):
                    self._prompt.onecmd(line)
            except SystemExit:
                raise InputError("leave the lab with the prompt's own `exit`.") from None
            except KeyboardInterrupt:
                for node, commands_sent in before.items():
                    if node.commands_sent != commands_sent and node.shell:
                        node.settle()

    def p4runtime_shell(self, address: str, device_id: int, election_id: int) -> None:
        options = [f"--grpc-addr={address}", f"--device-id={device_id}", f"--election-id=0,{election_id}"]
        with self._users_terminal():
            _run_child([sys.executable, "-Pm", "p4runtime_sh", *options])

    @contextmanager
    def _users_terminal(self) -> Iterator[None]:
        theirs = socket.recv_fds(self._terminals, 1, 3)[1]
        ours = [os.dup(number) for number in range(3)]
        _become_standard(theirs)
        try:
            yield
        finally:
            _become_standard(ours)


def _become_standard(descriptors: list[int]) -> None:
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number)
        os.close(descriptor)


def serve(channel: Channel, boot: Boot, name: str) -> None:
    signal.signal(signal.SIGINT, _carry_on)
    lg.setLogLevel("output")
    lg.handlers[0].setStream(sys.stdout)
    channel.serve(Console(boot))
