"""The supervisor of a Mininet lab. It stays outside the lab's namespaces, and imports little."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Concatenate, cast

from mrclab.engines.engine import Engine, Fidelity, Hits, Load, Loss, P, Setup, Sighting, T
from mrclab.engines.mininet.channel import CONTROL, INIT, NETWORK, WIRES
from mrclab.engines.mininet.commands import SHELL_COMMANDS
from mrclab.engines.mininet.dispatcher import Dispatcher
from mrclab.engines.mininet.fidelity import judge
from mrclab.engines.mininet.requirements import check_fabric, require_machine
from mrclab.engines.mininet.sandbox import Sandbox
from mrclab.engines.mininet.terminal import run_on_terminal
from mrclab.errors import MrclabError
from mrclab.fabric.graph import Fabric, Wire
from mrclab.fabric.program import Count, Entry, WriteKind
from mrclab.hosts.agent import Agent
from mrclab.results.events import Event

__all__ = ["MininetEngine", "check_fabric"]


class MininetEngine(Engine):
    name = "mininet"

    def __init__(self, setup: Setup, on_event: Callable[[Event], None]) -> None:
        super().__init__(setup, on_event)
        self._epoch_s = time.monotonic()  # every process reads the same clock
        self._dispatcher = Dispatcher(self.now, lambda event: self.on_event(event))
        self.lock = self._dispatcher.lock
        self._sandbox: Sandbox | None = None
        self._booted = False
        self._rates_bps: dict[Wire, float] = {}  # those that set_rate has changed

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
            host_pids = self._ask(NETWORK, "build")
            switches = sandbox.ask(CONTROL, "start")
            others = [sandbox.ask(host, "start", pid) for host, pid in host_pids.items()]
            for reply in [*others, sandbox.ask(WIRES, "start", host_pids)]:
                reply.result()
            self._ask(INIT, "measure", switches.result())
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
    def _running(self) -> Sandbox:
        if self._sandbox is None:
            raise MrclabError("the lab is not running.")
        return self._sandbox

    def _ask(self, process: str, method: str, *args: object) -> Any:
        return self._running.ask(process, method, *args).result()

    # Time

    def now(self) -> float:
        return time.monotonic() - self._epoch_s

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        self._dispatcher.call_at(when_s, function)

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        return self._dispatcher.wait(done, until_s)

    # Hosts and wires

    def call(
        self, host: str, method: Callable[Concatenate[Agent, P], T], *args: P.args, **kwargs: P.kwargs
    ) -> T:
        return cast(T, self._ask(self.setup.fabric.host(host).name, "call", method, args, kwargs))

    def add_loss(self, wires: Sequence[Wire], loss: Loss) -> int:
        return cast(int, self._ask(WIRES, "add_loss", list(wires), loss))

    def remove_loss(self, handle: int) -> None:
        self._ask(WIRES, "remove_loss", handle)

    def hits(self, handle: int) -> Hits:
        return cast(Hits, self._ask(WIRES, "hits", handle))

    def loads(self) -> list[Load]:
        return cast(list[Load], self._ask(WIRES, "loads"))

    def set_carrier(self, host: str, plane: int, up: bool) -> None:
        self._ask(WIRES, "set_carrier", self.setup.fabric.host(host).name, plane, up)

    def set_rate(self, wire: Wire, rate_bps: float) -> None:
        def shape() -> None:
            self._ask(WIRES, "set_rate", wire, rate_bps)

        def tell_node() -> None:
            if wire.node in self.setup.fabric.hosts:
                self.call(wire.node, Agent.set_rate, wire.port, rate_bps)
            else:
                self._ask(CONTROL, "set_rate", wire, rate_bps)

        # In between, the node must assume the lower rate, or the real queue would overflow.
        slower = rate_bps < self._rates_bps.get(wire, wire.rate_bps)
        for step in (tell_node, shape) if slower else (shape, tell_node):
            step()
        self._rates_bps[wire] = rate_bps

    # Listening

    def start_capture(self, link: Wire, path: Path) -> int:
        return cast(int, self._ask(WIRES, "start_capture", link, path))

    def captured(self, handle: int) -> int:
        return cast(int, self._ask(WIRES, "captured", handle))

    def stop_capture(self, handle: int) -> int:
        return cast(int, self._ask(WIRES, "stop_capture", handle))

    def start_watch(self, plane: int, mark: bytes) -> int:
        return cast(int, self._ask(WIRES, "start_watch", mark))

    def sightings(self, handle: int) -> list[Sighting]:
        return cast(list[Sighting], self._ask(WIRES, "sightings", handle))

    def stop_watch(self, handle: int) -> None:
        self._ask(WIRES, "stop_watch", handle)

    # Switches

    def stop_switch(self, switch: str) -> None:
        self._ask(CONTROL, "stop_switch", switch)

    def start_switch(self, switch: str, on_ready: Callable[[], None]) -> None:
        reply = self._running.ask(CONTROL, "start_switch", switch)

        def ready() -> None:
            self._ask(INIT, "measure", reply.result())
            on_ready()

        reply.future.add_done_callback(lambda _: self.call_at(self.now(), ready))

    def tables(self, switch: str) -> list[Entry]:
        return cast(list[Entry], self._ask(CONTROL, "tables", self.setup.fabric.switch(switch).name))

    def write(self, switch: str, kind: WriteKind, entries: Sequence[Entry]) -> None:
        self._ask(CONTROL, "write", switch, kind, list(entries))

    def counters(self, switch: str) -> dict[str, dict[int, Count]]:
        name = self.setup.fabric.switch(switch).name
        return cast(dict[str, dict[int, Count]], self._ask(CONTROL, "counters", name))

    def table_writes_after_boot(self) -> int:
        return cast(int, self._ask(CONTROL, "table_writes_after_boot"))

    def fidelity(self) -> Fidelity:
        fabric = self.setup.fabric
        saturation = self._ask(INIT, "saturation")
        hosts = [self._ask(host, "health") for host in fabric.hosts]
        return judge(fabric, hosts, self._ask(CONTROL, "drops") + self._ask(WIRES, "drops"), saturation)

    # The user's terminal. These block without holding `lock`, and Ctrl-C ends only the command.

    def shell(self, line: str) -> None:
        """Run one line of Mininet's prompt: one of `shell_commands`, or a node's name and a command."""
        run_on_terminal(self._running, "shell", line)

    @staticmethod
    def shell_commands() -> dict[str, str]:
        return dict(SHELL_COMMANDS)

    def p4runtime_shell(self, switch: str) -> None:
        session = self._ask(CONTROL, "lend", self.setup.fabric.switch(switch).name)
        try:
            run_on_terminal(self._running, "p4runtime_shell", *session)
        finally:
            self._ask(CONTROL, "reclaim", switch)
