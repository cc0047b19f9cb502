"""Launching a real program on some hosts, and hearing how it goes."""

from collections import defaultdict
from collections.abc import Callable
from math import inf
from pathlib import Path
from urllib.parse import quote

from mrclab.engines.parts import GRACE_S, Launch
from mrclab.errors import InputError
from mrclab.hosts.agent import Agent
from mrclab.hosts.programs.service import end_meeting
from mrclab.results import events
from mrclab.results.programs import ProgramLog, ending
from mrclab.results.result import ProgramResult
from mrclab.runs.session import Session
from mrclab.workloads.program import PATIENCE_S, Program

LAST_LINES, LAST_BYTES = 12, 4096


class ProgramRun:
    def __init__(
        self, session: Session, entry: Program, outputs: Path, flows_are_closed: Callable[[str], bool]
    ) -> None:
        """`flows_are_closed` is given the name of a program."""
        self.name = self.group = str(entry.name)
        self.spec = entry.job(session.fabric, session.seed)
        self.commands = entry.commands(session.fabric)
        self.result: ProgramResult | None = None  # once it has ended
        self.at_step: defaultdict[int, list[Callable[[], None]]] = defaultdict(list)
        self._session, self._entry, self._outputs, self._flows_are_closed = (
            session,
            entry,
            outputs,
            flows_are_closed,
        )
        self._log: ProgramLog | None = None
        self._is_launched = False
        self._exited: dict[str, int] = {}
        self._meeting: dict[str, str] = {}
        self._error: str | None = None
        session.listeners[self.name] = self._on_event

    @property
    def done(self) -> bool:
        return self.result is not None

    @property
    def progress(self) -> float:
        return len(self._exited) / len(self.commands)

    @property
    def steps_done(self) -> int:
        return len(self._log.ends_s()) if self._log else 0

    def output_path(self, host: str) -> Path:
        if host not in self.commands:
            raise InputError(
                f"{self.name} does not run on '{host}'. Choose from: {', '.join(self.commands)}."
            )
        return self._outputs / f"{quote(self.name, safe='')}-{host}.log"

    def output(self, host: str) -> str:
        """What it has printed so far. Without a folder, that is gone once the lab is."""
        path = self.output_path(host)
        return path.read_text(encoding="utf-8", errors="replace") if path.exists() else ""

    def start(self, at_s: float) -> None:
        session = self._session
        self._log = ProgramLog(
            session.record(events.ProgramPlanned(session.now(), self.name, self.commands, at_s))
        )
        session.call_at(at_s, self._launch)

    def wait(self) -> ProgramResult:
        """Let the fabric run until it has ended on every host."""
        self._session.wait(lambda: self.done, inf)
        assert self.result is not None
        return self.result

    def stop(self, reason: str = "stopped") -> None:
        with self._session.engine.lock:
            if not self.done:
                self._error = self._error or reason
                if self._is_launched:
                    self._session.engine.programs.kill(self.name)
                self._end()

    def _launch(self) -> None:
        if self.done:
            return
        entry, self._is_launched = self._entry, True
        self._outputs.mkdir(exist_ok=True)
        if transport := self._session.transport_numbers.get(self.name):
            for host in self.commands:
                if host not in self._session.fabric.agentless:
                    self._session.engine.call(host, Agent.choose_transport, self.name, transport)
        shared = {
            "WORLD_SIZE": str(len(self.commands)),
            "LOCAL_RANK": "0",
            "MRCLAB_OUTPUT": str(self._outputs),
        }
        shared["MRCLAB_COMPUTE_S"] = repr(entry.compute or 0.0)
        launches = [
            Launch(
                self.name,
                host,
                command,
                Path(entry.folder or ".").absolute(),
                shared | {"RANK": str(rank), "MRCLAB_HOST": host},
                self.output_path(host),
                entry.patience or PATIENCE_S,
            )
            for rank, (host, command) in enumerate(self.commands.items())
        ]
        self._session.engine.programs.start(launches, bool(entry.server_first))

    def _on_event(self, event: events.Event) -> None:
        assert self._log is not None
        self._log.add(event)
        if isinstance(event, events.StepStarted):
            for function in self.at_step.pop(event.step, []):
                function()
        elif isinstance(event, events.Meeting):
            self._meeting[event.host] = event.value
            self._end_meeting()
        elif isinstance(event, events.ProgramExited):
            self._on_exit(event)

    def _end_meeting(self) -> None:
        if self._exited:
            worked, text = False, f"the one on {next(iter(self._exited))} has ended"
        elif absent := [host for host in self.commands if host in self._session.fabric.agentless]:
            worked, text = False, f"{absent[0]} is agentless. Use a socket, at MASTER_ADDR and MASTER_PORT"
        elif len(self._meeting) == len(self.commands):
            worked, text = True, f"[{','.join(self._meeting[host] for host in self.commands)}]"
        else:
            return
        waiting, self._meeting = self._meeting, {}
        for host in waiting:
            self._session.engine.call(host, end_meeting, self.name, worked, text)

    def _on_exit(self, event: events.ProgramExited) -> None:
        session = self._session
        self._exited[event.host] = event.status
        if event.status and self._error is None:
            what = f"`{self.commands[event.host]}` on {event.host} {event.cause or ending(event.status)}."
            self._error = " ".join(filter(None, [what, event.advice])) + self._last_lines(event.host)
            session.call_at(session.now() + GRACE_S, self.stop)  # the others may first say what they saw
        self._end_meeting()
        if len(self._exited) == len(self.commands):
            self._end_once_quiet(session.now() + GRACE_S)

    def _end_once_quiet(self, by_s: float) -> None:
        """In real time, an agent may hear of a program's end after we do."""
        session = self._session
        if self._flows_are_closed(self.name) or session.now() >= by_s:
            self._end()
        else:
            session.call_at(session.now() + 0.01, lambda: self._end_once_quiet(by_s))

    def _end(self) -> None:
        session = self._session
        if self.done or self._log is None:
            return
        session.listeners.pop(self.name, None)
        self._log.add(session.record(events.ProgramEnded(session.now(), self.name, self._error)))
        self.result = self._log.result(session.now())

    def _last_lines(self, host: str) -> str:
        try:
            with self.output_path(host).open("rb") as file:
                file.seek(max(file.seek(0, 2) - LAST_BYTES, 0))
                lines = file.read().decode(errors="replace").strip().splitlines()[-LAST_LINES:]
        except OSError:
            return ""
        return "\n  ".join([" Its last output:", *lines]) if lines else ""
