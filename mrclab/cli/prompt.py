"""The prompt of `mrclab topo`: the lab's commands, then whatever the engine's own shell knows."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress

from mrclab.cli.commands import Commands, UsageError
from mrclab.cli.output import complain, say, table
from mrclab.cli.packets import PacketCommands
from mrclab.model.document import read_text, user_path
from mrclab.model.errors import InputError, suggest
from mrclab.runs.lab import Lab

EXITS = ("exit", "quit")
MAX_SOURCE_DEPTH = 10


class Prompt:
    def __init__(self, lab: Lab) -> None:
        self.lab = lab
        self.commands = Commands(lab)
        self.packets = PacketCommands(lab)
        self.text = "mininet> " if lab.engine_name == "mininet" else "mrclab> "
        self.handlers: dict[str, Callable[..., None]] = {
            name[3:]: getattr(owner, name)
            for owner in (self.commands, self.packets, self)
            for name in vars(type(owner))
            if name.startswith("do_")
        }
        self._depth = 0

    def run(self) -> None:
        """Until `exit` or the end of the input."""
        for line in self._typed_lines() if sys.stdin.isatty() else self._piped_lines():
            if line.strip().lower() in EXITS:
                break
            try:
                self.execute(line)
            except InputError as error:
                complain(error)
            except KeyboardInterrupt:
                if not sys.stdin.isatty():
                    raise
                say("\nInterrupted.")
            self.commands.report_finished()
        self.commands.do_stop()
        self.commands.report_finished()
        self.packets.stop_captures([])

    def _piped_lines(self) -> Iterator[str]:
        while raw := sys.stdin.buffer.readline():
            line = raw.decode("utf-8-sig", "replace").rstrip()
            say(self.text + line)
            yield line

    def _typed_lines(self) -> Iterator[str]:
        with suppress(ImportError):
            import readline

            words = [*self.handlers, *EXITS, *self.lab.engine.shell_commands(), *self.lab.fabric.wires]
            readline.set_completer(lambda text, n: [*(f"{w} " for w in words if w.startswith(text)), None][n])
            readline.parse_and_bind("tab: complete")
        while True:
            try:
                yield input(self.text)
            except KeyboardInterrupt:
                say("\nType `exit`, or press Ctrl-D, to leave.")
            except EOFError:
                say()
                return

    def execute(self, line: str) -> None:
        line = line.strip()
        if not line or line.startswith("#"):
            return
        first = line.split()[0]
        handler = self.handlers.get(first.lower().rstrip("&"))
        if handler is None:
            known = [*self.handlers, *EXITS, *self.lab.engine.shell_commands()]
            if first not in known and first not in self.lab.fabric.wires:
                raise InputError(f"unknown command '{first}'. {suggest(first, known)} `help` explains them.")
            self.lab.engine.shell(line)
            return

        line = re.sub(r"""( "[^"]*"| '[^']*')| #.*""", r"\1", line).rstrip()  # a comment, unless in quotes
        self.commands.background = line.endswith("&")
        rest = line.rstrip("&")[len(first) :].strip()
        # "16 MiB" and "2 s" are one word each.
        words = re.sub(
            r"(?<!\w)([\d.]+) +(?=(?:[kmg]i?b(?:ps)?|[munµ]?s|%)(?!\w))", r"\1", rest.lower()
        ).split()
        if handler == self.do_source and rest:
            words = [rest]
        elif handler == self.packets.do_capture:  # a file's name keeps its case and its spaces
            words = rest.split(maxsplit=2)
            words = [*map(str.lower, words[:2]), *(file.strip("'\"") for file in words[2:])]
        usage = InputError(f"usage: {_help(handler)[0]}")
        try:
            inspect.signature(handler).bind(*words)
        except TypeError:
            raise usage from None
        try:
            handler(*words)
        except UsageError:
            raise usage from None

    def do_source(self, file: str) -> None:
        """source FILE
        run the commands in a file"""
        if self._depth >= MAX_SOURCE_DEPTH:
            raise InputError(f"{file} is sourced {MAX_SOURCE_DEPTH} deep. Does it source itself?")
        self._depth += 1
        try:
            for line in read_text(user_path(file.strip("'\""))).splitlines():
                self.execute(line)
                self.commands.report_finished()
        finally:
            self._depth -= 1

    def do_help(self, command: str = "") -> None:
        """help [COMMAND]
        this list"""
        rows = {name: _help(handler) for name, handler in self.handlers.items()}
        rows |= {
            name: (name, text) for name, text in self.lab.engine.shell_commands().items() if name not in rows
        }
        rows["exit"] = "exit", "remove the fabric and leave"
        if command and command not in rows:
            raise InputError(f"unknown command '{command}'. {suggest(command, rows)}")
        table(["command", "what it does"], [rows[command]] if command else rows.values())
        if not command and self.lab.engine.shell_commands():
            say("A line that starts with a node's name runs on that node: h1 ping -c 1 h2")


def _help(handler: Callable[..., None]) -> tuple[str, str]:
    usage, _, text = (handler.__doc__ or "").partition("\n")
    return usage, text.strip()
