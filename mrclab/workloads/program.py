"""A real program on each of some hosts."""

import os
from pathlib import Path
from typing import Any

from pydantic import field_validator

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Words, below
from mrclab.inputs.units import Time
from mrclab.workloads.entry import Pair, Traffic, named_hosts
from mrclab.workloads.job import MAX_STEPS, Stepped

MAX_PROGRAMS = 256  # in one entry: each is a process
MAX_COMMAND_CHARACTERS = 8000
PATIENCE_S = 120.0


class Program(Traffic):
    is_job = True

    hosts: Words | None = None
    command: str | dict[str, str]  # for a shell: one for all hosts, or by host
    folder: str | None = None  # where it runs. Loading an experiment fills it in
    server_first: bool | None = None  # the others start once the first host's program listens on a TCP port
    compute: Time | None = None  # a pause before each step's first write
    patience: Time | None = None  # in the simulator: the real time that it may run between two waits

    @field_validator("command", mode="before")
    @classmethod
    def _is_text(cls, command: Any) -> Any:
        by_host = command if isinstance(command, dict) else {None: command}
        for host, text in by_host.items() or [(None, "")]:
            key = () if host is None else (host,)
            if not isinstance(text, str) or not text.strip():
                raise PlacedError(key, 'give a command for a shell, in quotes, like "python train.py".')
            if len(text) > MAX_COMMAND_CHARACTERS or "\0" in text:
                raise PlacedError(
                    key, f"a command is text of up to {MAX_COMMAND_CHARACTERS:,} characters. Use a script."
                )
        return (
            {str(host).strip().lower(): text for host, text in command.items()}
            if by_host is command
            else command
        )

    def check_values(self) -> None:
        if isinstance(self.command, dict) and self.hosts is not None:
            raise PlacedError(("hosts",), "`command` names the hosts already. Remove this.")
        if self.patience == 0:
            raise PlacedError(("patience",), "it must be more than zero.")

    def commands(self, fabric: Fabric) -> dict[str, str]:
        """By host, in the order of their ranks, and checked against the fabric."""
        if not Path(self.folder or ".").is_dir():
            raise PlacedError(
                ("folder",), f"there is no folder {self.folder}. Name the one to run the command in."
            )
        if isinstance(self.command, dict):
            for host in self.command:
                with below("command", host):
                    fabric.host(host)
            commands = self.command
        else:
            commands = dict.fromkeys(
                named_hosts(fabric, self.hosts, least=1, needs_agents=False), self.command
            )
        if len(commands) > MAX_PROGRAMS:
            raise PlacedError(
                ("hosts",), f"that is {len(commands):,} processes. Name up to {MAX_PROGRAMS} hosts."
            )
        return commands

    def files(self) -> list[Path]:
        """Those that its commands name."""
        commands = self.command.values() if isinstance(self.command, dict) else [self.command]
        words = {word.strip("'\"") for command in commands for word in command.split()}
        paths = (Path(self.folder or ".", word) for word in sorted(words))
        return [path.resolve() for path in paths if os.path.isfile(path)]  # noqa: PTH113  (and on a long word)

    def job(self, fabric: Fabric, seed: int) -> Stepped:
        """As far as it is known beforehand."""
        return Stepped(str(self.name), tuple(self.commands(fabric)), MAX_STEPS)

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        """It makes its own connections, as it runs."""
        self.commands(fabric)
        return []
