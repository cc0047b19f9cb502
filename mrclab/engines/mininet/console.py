"""The process that holds the Mininet network, and runs lines of its prompt on the user's terminal."""

import os
import re
import select
import shlex
import signal
import socket
import subprocess
import sys
import termios
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from mrclab.engines.mininet.channel import Boot, Channel
from mrclab.engines.mininet.commands import SHELL_COMMANDS, shell_help
from mrclab.engines.mininet.endpoint_file import EndpointFiles
from mrclab.engines.mininet.network import LabHost, Network
from mrclab.engines.mininet.preload import preload, uses_verbs
from mrclab.engines.mininet.requirements import (
    PYTHON_FOR_P4RUNTIME_SHELL,
    require_p4runtime_shell,
    require_program,
)
from mrclab.errors import InputError, MrclabError, suggest

# isort: split
# After `network`, which makes Mininet importable.
import mininet.cli
from mininet.cli import CLI
from mininet.log import lg

INTERRUPT, QUIT = "\x03", "\x1c"
PATIENCE = 3  # the Ctrl-C at which a node's command is told to quit instead
MAX_COMMAND_BYTES = 4000  # a terminal cuts a line short at 4,096
# The jedi that the shell pins fails at every Tab on Python 3.11 or later. Without it, IPython completes by itself.
_P4RUNTIME_SHELL = "import sys; sys.modules['jedi'] = None; from p4runtime_sh.shell import main; main()"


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
        self.locals = {**vars(mininet.cli), "net": network}

    def onecmd(self, line: str) -> None:
        if not (words := line.split()):
            return
        if words[0] in self.mn:
            self._run_on_node(self.mn[words[0]], line.strip().removeprefix(words[0]).strip())
        elif words[0] in SHELL_COMMANDS:
            super().onecmd(line)
        else:
            choices = [*SHELL_COMMANDS, *self.mn]
            raise InputError(f"there is no command or node '{words[0]}'. {suggest(words[0], choices)}")

    def _run_on_node(self, node: Any, command: str) -> None:
        if not command:
            raise InputError(f"say what {node} should run, like: {node} ip link")
        _check_syntax(command)
        # A verbs program meets its peer on the management network, to which names resolve.
        is_verbs = isinstance(node, LabHost) and uses_verbs(command, Path(f"/proc/{node.pid}/cwd"))
        if not is_verbs:
            command = self._with_addresses(command)
        # With no terminal, nobody could answer a command that reads.
        line = f"eval {shlex.quote(command)}{'' if self.isatty() else ' </dev/null'}"
        if len(line.encode()) > MAX_COMMAND_BYTES:
            raise InputError(
                f"that is too long for a node's shell. Put it in a file, and run: {node} bash FILE"
            )
        if node.shell:
            _check_shell(node)
            if node.waiting:  # after sendCmd from `py`
                node.settle()
        if isinstance(node, LabHost):
            node.export_once(preload().environment)
        if is_verbs and (trouble := preload().trouble):
            print(f"That program uses libibverbs, but {trouble}", flush=True)
        node.sendCmd(line)
        self.waitForNode(node)

    def _with_addresses(self, command: str) -> str:
        return " ".join(
            (word in self.mn and self.mn[word].params.get("address")) or word for word in command.split(" ")
        )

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
            termios.tcsetwinsize(node.stdout, termios.tcgetwinsize(0))
            poller.register(0, select.POLLIN)
        with _on_interrupt(interrupt):
            while node.waiting:
                _check_shell(node)
                for descriptor, _ in poller.poll(200):
                    if descriptor != 0:
                        _show(node.monitor(0, findPid=False))
                    elif typed := os.read(0, 1024):
                        os.write(node.stdin.fileno(), typed)
                    else:
                        poller.unregister(0)
        if interrupts:
            raise KeyboardInterrupt

    def isatty(self) -> bool:
        return os.isatty(0)

    def do_sh(self, line: str) -> None:
        if not line:
            raise _usage("sh")
        _run_child(["sh", "-c", line])

    def do_py(self, line: str) -> None:
        """Mininet's own shows nothing for 0 or False."""
        if not line:
            raise _usage("py")
        with _showing_errors():
            if (value := eval(line, self.getLocals())) is not None:
                print(value if isinstance(value, str) else repr(value))

    def do_px(self, line: str) -> None:
        if not line:
            raise _usage("px")
        with _showing_errors():
            exec(line, self.getLocals())

    def do_noecho(self, line: str) -> None:
        if not line:
            raise _usage("noecho")
        if self.isatty():
            _run_child(["stty", "-echo"])
        self.onecmd(line)

    def do_pingall(self, line: str) -> None:
        if not re.fullmatch(r"([\d.]*\d)?", line):
            raise _usage("pingall")
        super().do_pingall(line)

    def do_iperf(self, line: str) -> None:
        if len(names := line.split()) not in (0, 2):
            raise _usage("iperf")
        self.mn.iperf(self._nodes(names))

    def do_iperfudp(self, line: str) -> None:
        rate, *names = line.split() or ["10M"]
        if not (figure := re.fullmatch(r"([\d.]+[kmg]?)(bps|b/s|bit)?", rate, re.I)) or len(names) not in (
            0,
            2,
        ):
            raise _usage("iperfudp")
        self.mn.iperf(self._nodes(names), l4Type="UDP", udpBw=figure[1])

    def do_xterm(self, line: str) -> None:
        """Mininet's own would open the display to root, with xhost."""
        if not (nodes := self._nodes(line.split())):
            raise _usage("xterm")
        require_program("xterm", "xterm")
        if not os.environ.get("DISPLAY", "").startswith((":", "unix:")):
            raise MrclabError("xterm needs a display on this machine: the lab has no route to any other.")
        for node in nodes:
            environment = {**os.environ, **node.environment()}
            if isinstance(node, LabHost):
                environment |= preload().environment
            xterm = ["xterm", "-title", node.name]
            self.mn.terms.append(node.popen(xterm, stdout=None, stderr=None, env=environment))

    def _nodes(self, names: list[str]) -> list[Any]:
        for name in names:
            if name not in self.mn:
                raise InputError(f"there is no node '{name}'. {suggest(name, self.mn)}")
        return [self.mn[name] for name in names]


def _usage(command: str) -> InputError:
    return InputError(f"usage: {shell_help(command)[0]}")


@contextmanager
def _showing_errors() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        print(traceback.format_exception_only(error)[-1].strip())


def _check_syntax(command: str) -> None:
    if not command.replace("\t", " ").isprintable():
        raise InputError("the command holds a control character. Type it again.")
    syntax = subprocess.run(["bash", "-nc", "--", command], capture_output=True, text=True)
    if syntax.returncode or "here-document" in syntax.stderr:
        raise InputError(syntax.stderr.strip())


def _check_shell(node: Any) -> None:
    if node.shell.poll() is not None:
        node.waiting = False
        raise MrclabError(f"the shell of {node} has ended. Its traffic goes on; a new lab has a new shell.")


def _show(text: str) -> None:
    print(text.replace("\r\n", "\n"), end="", flush=True)


class Console:
    def __init__(self, boot: Boot) -> None:
        self._fabric = boot.setup.fabric
        self._endpoint_files = EndpointFiles(boot.setup)
        self._terminals = socket.socket(fileno=boot.terminal)
        self._terminals.set_inheritable(False)

    def build(self) -> dict[str, int]:
        """Returns a process in each host's namespace."""
        network = Network(self._fabric, self._endpoint_files)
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
                print()
                for node, commands_sent in before.items():
                    if node.commands_sent != commands_sent and node.shell:
                        node.settle()

    def p4runtime_shell(self, address: str, device_id: int, election_id: int) -> None:
        options = [f"--grpc-addr={address}", f"--device-id={device_id}", f"--election-id=0,{election_id}"]
        with self._users_terminal():
            require_p4runtime_shell()
            _run_child([*PYTHON_FOR_P4RUNTIME_SHELL, "-c", _P4RUNTIME_SHELL, *options])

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
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    lg.setLogLevel("output")
    lg.handlers[0].setStream(sys.stdout)
    channel.serve(Console(boot))
