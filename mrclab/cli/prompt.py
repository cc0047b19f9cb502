"""The prompt of `mrclab topo`: the lab's commands, then whatever the engine's own shell knows."""

import inspect
import re
import shutil
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from mrclab.cli.commands import Commands, UsageError
from mrclab.cli.foreign import ForeignCommands
from mrclab.cli.inside import InsideCommands
from mrclab.cli.line import Line
from mrclab.cli.output import complain, say, table
from mrclab.cli.packets import PacketCommands
from mrclab.cli.typed import piped_lines, typed_lines
from mrclab.engines.mininet.commands import LEFT_OUT, SHELL_COMMANDS, shell_help
from mrclab.errors import InputError, MrclabError, suggest
from mrclab.inputs.document import read_text, user_path
from mrclab.runs.lab import Lab

EXITS = ("exit", "quit")
ALIASES = {"?": "help", "quit": "exit", "eof": "exit", "exit()": "exit", "quit()": "exit"}
HELP_WORDS = ("?", "-h", "--help")
MAX_SOURCE_DEPTH = 10
_TAKING_CODE = ("sh", "py", "px", "noecho")  # these get the rest of the line as it was typed

# A command becomes an experiment's entry, but whoever typed it wrote no keys.
_HOSTS_THEN_COMMAND = re.compile(r"(all|h\d+(?:[ ,]+h\d+)*)\s+(?!h\d+$)(.+)", re.IGNORECASE)
_KEY_OF_AN_ENTRY = re.compile(r"^(fault|traffic): (\w+: )?")


class _SourceError(InputError):
    """A line of a sourced file failed, and the message already says which."""


class Prompt:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.commands = Commands(lab)
        self.packets = PacketCommands(lab)
        self.inside = InsideCommands(lab)
        self.text = lab.traits.prompt
        self.handlers: dict[str, Callable[..., None]] = {
            name.removeprefix("do_"): getattr(owner, name)
            for owner in (self.commands, self.packets, self.inside, ForeignCommands(lab), self)
            for kind in type(owner).__mro__
            for name in vars(kind)
            if name.startswith("do_")
        }
        self._depth = 0
        self._leaving = False

    def run(self) -> None:
        """Until `exit`, the end of the input, or the death of the fabric."""
        self.inside.listen()
        for line in (
            typed_lines(self.text, self._completions) if sys.stdin.isatty() else piped_lines(self.text)
        ):
            with self._carrying_on():
                self.execute(line)
            if self._leaving:
                break
            with self._carrying_on():
                self.commands.report_finished()
                self.inside.show_news()
        self.commands.do_stop()
        self.commands.report_finished()
        self.packets.stop_captures([])

    @contextmanager
    def _carrying_on(self) -> Iterator[None]:
        """Report whatever goes wrong, and keep the lab."""
        try:
            yield
        except BrokenPipeError:
            raise  # nobody is reading
        except Exception as error:
            self._check_fabric_lives()
            complain(_explain(error))
        except KeyboardInterrupt:
            if not sys.stdin.isatty():
                raise
            say("\nInterrupted.")

    def _check_fabric_lives(self) -> None:
        """An error in the background is raised once. The death of a switch or a host is raised every time."""
        try:
            self.lab.sleep(0)
        except Exception as error:
            self.lab.sleep(0)
            complain(_explain(error))

    def execute(self, line: str) -> None:
        typed = Line.parse(line)
        command = ALIASES.get(typed.command, typed.command)
        if not command:
            return
        # With no shell of its own, any other command of a host's would act on this machine's real network.
        is_python = command in self.lab.fabric.hosts and typed.rest.startswith("python")
        if is_python and not self.lab.engine.shell_commands():
            self.execute(f"launch {command} {typed.rest}")
        elif command in self.lab.fabric.wires:
            self.lab.engine.shell(f"{command} {typed.rest}")
        elif typed.arguments in HELP_WORDS:
            self.do_help(command)
        elif command in self.handlers:
            self._call(self.handlers[command], typed)
        elif command in self.lab.engine.shell_commands():
            self._pass_to_shell(typed)
        else:
            raise self._unknown(command)

    def _pass_to_shell(self, line: Line) -> None:
        if line.command in _TAKING_CODE:
            self.lab.engine.shell(f"{line.command} {line.rest}")
            return
        if line.background:
            _warn_of_foreground()
        self.lab.engine.shell(" ".join([line.command, *line.words(self.lab.fabric)]))

    def _call(self, handler: Callable[..., None], line: Line) -> None:
        words = self._words_for(handler, line)
        usage = _help(handler)[0]
        self.commands.background, self.commands.directed = line.background, line.directed
        try:
            inspect.signature(handler).bind(*words)
        except TypeError:
            raise InputError(f"usage: {usage}") from None
        if line.background and "[&]" not in usage and handler != self.do_time:
            _warn_of_foreground()
        try:
            handler(*words)
        except UsageError:
            raise InputError(f"usage: {usage}") from None

    def _words_for(self, handler: Callable[..., None], line: Line) -> list[str]:
        """A file's name keeps its case and its spaces, and so does a command to be timed."""
        fabric = self.lab.fabric
        if not line.arguments:
            return []
        if handler == self.do_time:
            return [line.rest]
        if handler == self.commands.do_launch:
            found = _HOSTS_THEN_COMMAND.fullmatch(line.arguments)
            return list(found.groups()) if found else []
        if handler in (self.inside.do_entry, self.inside.do_registers, self.inside.do_packetout):
            return line.arguments.split()  # P4's names have capitals
        if handler == self.do_source:
            return [line.arguments]
        if handler == self.packets.do_capture and line.arguments.lower().split()[0] != "stop":
            link, file = line.split_after_link(fabric)
            return [*link, file.strip("'\"")] if file else link
        return line.words(fabric)

    def _unknown(self, command: str) -> InputError:
        has_shell = bool(self.lab.engine.shell_commands())
        if not has_shell and (command in SHELL_COMMANDS or command in LEFT_OUT):
            return InputError(
                f"`{command}` is Mininet's, and this lab is simulated. Use --engine mininet for it."
            )
        if command in LEFT_OUT:
            return InputError(f"`{command}` is left out: {LEFT_OUT[command]}")
        if has_shell and shutil.which(command):
            fix = f"Say where to run that program: `h1 {command} ...`, or `sh {command} ...`."
        else:
            fix = f"{suggest(command, self._help_rows())} `help` explains them."
        return InputError(f"unknown command '{command}'. {fix}")

    def _completions(self, before: str) -> list[str]:
        lab = self.lab
        if before.split() in ([], ["help"], ["time"]):
            return [*self._help_rows(), *lab.fabric.wires]
        return [*lab.fabric.wires, *lab.flows, *lab.faults]

    def _help_rows(self) -> dict[str, tuple[str, str]]:
        rows = {name: _help(handler) for name, handler in self.handlers.items()}
        return rows | {
            name: shell_help(name) for name in self.lab.engine.shell_commands() if name not in rows
        }

    def do_source(self, file: str) -> None:
        """source FILE
        run the commands in a file, until one fails"""
        if self._depth >= MAX_SOURCE_DEPTH:
            raise InputError(f"{file} is sourced {MAX_SOURCE_DEPTH} deep. Does it source itself?")
        path = user_path(file.strip("'\""))
        lines = read_text(path).splitlines()
        self._depth += 1
        try:
            for number, line in enumerate(lines, 1):
                if Line.parse(line).command and not self._leaving:
                    self._run_sourced(line, f"{path}:{number}")
        finally:
            self._depth -= 1

    def _run_sourced(self, line: str, place: str) -> None:
        say(f"{place}: {line.strip()}", "dim")
        try:
            self.execute(line)
            self.commands.report_finished()
        except (_SourceError, BrokenPipeError):
            raise
        except Exception as error:
            raise _SourceError(f"{place}: {_explain(error)}") from error

    def do_time(self, command: str) -> None:
        """time COMMAND
        run a command, and say how long it took on the wall clock"""
        start_s = time.monotonic()
        self.execute(command)
        self.commands.report_finished()
        say(f"*** Elapsed time: {time.monotonic() - start_s:.3f} s")

    def do_help(self, command: str = "") -> None:
        """help [COMMAND]
        list the commands, or explain one; so does ?"""
        rows, command = self._help_rows(), ALIASES.get(command, command)
        if command in rows:
            say("\n  ".join(rows[command]))
            return
        if not command:
            table(["command", "what it does"], rows.values())
            say("\nA link is `p1l1 p1s1` or `p1l1-p1s1`, and one direction of it is `p1l1>p1s1`.")
        elif command not in self.lab.fabric.wires:
            raise self._unknown(command)
        if self.lab.engine.shell_commands():
            say("A line that starts with a node's name runs on that node: h1 ping -c 1 h2")
        elif command:
            say("Nodes run commands only with --engine mininet.")

    def do_exit(self) -> None:
        """exit
        remove the fabric and leave; so do quit and Ctrl-D"""
        self._leaving = True


def _help(handler: Callable[..., None]) -> tuple[str, str]:
    usage, _, text = (handler.__doc__ or "").partition("\n")
    return usage, text.strip()


def _warn_of_foreground() -> None:
    say("warning: & does nothing here. It is for the lab's traffic, and for a node's commands.", "yellow")


def _explain(error: Exception) -> str:
    if isinstance(error, MrclabError):
        return _KEY_OF_AN_ENTRY.sub("", str(error))
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}."
    return f"that failed with {type(error).__name__}: {error}. The lab is still running."
