"""The supervisor of a Mininet lab. It stays outside the lab's namespaces, and imports little."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Concatenate, cast

from mrclab.engines.engine import Engine, Fidelity, P, Setup, T
from mrclab.engines.mininet.channel import CONTROL, INIT, LAUNCHER, NETWORK, WIRES
from mrclab.engines.mininet.commands import SHELL_COMMANDS
from mrclab.engines.mininet.dispatcher import Dispatcher
from mrclab.engines.mininet.fidelity import judge
from mrclab.engines.mininet.parts import MininetControl, MininetLinks, MininetPrograms, MininetTaps
from mrclab.engines.mininet.requirements import check_fabric, require_machine
from mrclab.engines.mininet.sandbox import Sandbox
from mrclab.engines.mininet.terminal import run_on_terminal
from mrclab.engines.traits import TRAITS
from mrclab.errors import MrclabError
from mrclab.fabric.graph import Fabric
from mrclab.hosts.agent import Agent
from mrclab.results.events import Event

__all__ = ["MininetEngine", "check_fabric"]


class MininetEngine(Engine):
    name = "mininet"
    traits = TRAITS[name]

    def __init__(self, setup: Setup, on_event: Callable[[Event], None]) -> None:
        super().__init__(setup, on_event)
        self._epoch_s = time.monotonic()  # every process reads the same clock
        self._dispatcher = Dispatcher(self.now, lambda event: self.on_event(event))
        self.lock = self._dispatcher.lock
        self._sandbox: Sandbox | None = None
        self._booted = False
        self.links, self.taps, self.control = MininetLinks(self), MininetTaps(self), MininetControl(self)
        self.programs = MininetPrograms(self)

    @classmethod
    def check(cls, fabric: Fabric) -> None:
        check_fabric(fabric)

    def lead_s(self, flows: int) -> float:
        return 0.02 + 0.002 * flows

    def start(self) -> None:
        check_fabric(self.setup.fabric)
        unshare = require_machine(self.setup.switch)
        try:
            sandbox = self._sandbox = Sandbox(self._dispatcher.post_events, self._dispatcher.post_death)
            sandbox.start(unshare, self.setup, self._epoch_s)
            host_pids = self.ask(NETWORK, "build")
            switches = sandbox.ask(CONTROL, "start")
            others = [sandbox.ask(host, "start", host_pids[host]) for host in self.setup.fabric.agent_hosts]
            for reply in [*others, *(sandbox.ask(each, "start", host_pids) for each in (WIRES, LAUNCHER))]:
                reply.result()
            self.ask(INIT, "measure", switches.result())
            self._booted = True
            self._dispatcher.start()
        except BaseException as error:
            self.close()
            if isinstance(error, OSError):
                raise MrclabError(f"the lab could not start: {error}. Try `mrclab doctor`.") from error
            raise

    def close(self) -> None:
        try:
            self._dispatcher.stop()
            if self._sandbox and self._booted:
                # Even after an agent's death: that is when a capture is most wanted.
                for process, method in ((WIRES, "flush"), (CONTROL, "wind_down")):
                    with suppress(MrclabError):
                        self._sandbox.ask(process, method, despite_death=True).result(timeout_s=2)
        finally:
            sandbox, self._sandbox = self._sandbox, None
            if sandbox:
                sandbox.close()

    @property
    def running(self) -> Sandbox:
        if self._sandbox is None:
            raise MrclabError("the lab is not running.")
        return self._sandbox

    def ask(self, process: str, method: str, *args: object) -> Any:
        return self.running.ask(process, method, *args).result()

    # Time

    def now(self) -> float:
        return time.monotonic() - self._epoch_s

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        self._dispatcher.call_at(when_s, function)

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        return self._dispatcher.wait(done, until_s)

    # Hosts

    def call(
        self, host: str, method: Callable[Concatenate[Agent, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return cast(T, self.ask(self.setup.fabric.agent_host(host).name, "call", method, args, kwargs))

    def fidelity(self) -> Fidelity:
        fabric = self.setup.fabric
        saturation = self.ask(INIT, "saturation")
        hosts = [self.ask(host, "health") for host in fabric.agent_hosts]
        return judge(fabric, hosts, self.ask(CONTROL, "drops") + self.ask(WIRES, "drops"), saturation)

    # The user's terminal. These block without holding `lock`, and Ctrl-C ends only the command.

    def shell(self, line: str) -> None:
        """Run one line of Mininet's prompt: one of `shell_commands`, or a node's name and a command."""
        run_on_terminal(self.running, "shell", line)

    @staticmethod
    def shell_commands() -> dict[str, str]:
        return dict(SHELL_COMMANDS)

    def p4runtime_shell(self, switch: str) -> None:
        session = self.ask(CONTROL, "lend", self.setup.fabric.switch(switch).name)
        try:
            run_on_terminal(self.running, "p4runtime_shell", *session)
        finally:
            self.ask(CONTROL, "reclaim", switch)
