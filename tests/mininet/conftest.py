from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from mrclab.compiler import build_program
from mrclab.engines.engine import Setup
from mrclab.engines.mininet.engine import MininetEngine
from mrclab.engines.mininet.requirements import quick_checks
from mrclab.fabric.graph import load_fabric
from mrclab.hosts.agent import Agent
from mrclab.hosts.memory import Pattern
from mrclab.hosts.transfer import Transfer
from mrclab.spec.transport import TransportSpec

PATIENCE_S = 30


class Rig(MininetEngine):
    """The engine, with its events kept and a short way to make traffic."""

    def __init__(self, topology="tiny", switch="embedded", capture_folder=None, **transport):
        self.fabric = load_fabric(topology)
        self.events = []
        setup = Setup(self.fabric, build_program(), TransportSpec(**transport), 1, switch, capture_folder)
        super().__init__(setup, self.events.append)

    def until(self, done):
        assert self.wait(done, self.now() + PATIENCE_S)

    def pause(self, seconds):
        self.wait(lambda: False, self.now() + seconds)

    def eventually(self, condition):
        """For what no event announces."""
        deadline_s = self.now() + PATIENCE_S
        while not condition():
            assert self.now() < deadline_s
            self.pause(0.02)

    def start_write(self, source, target, size):
        """Returns a function that waits for the write, and checks the data."""
        region = self.call(target, Agent.register, Pattern(size, 1))
        near, far = self.call(source, Agent.new_endpoint), self.call(target, Agent.new_endpoint)
        flow = f"{source}-{near.qpn}"
        self.call(source, Agent.connect, near, far, flow)
        self.call(target, Agent.connect, far, near, flow)
        self.call(source, Agent.start_transfer, near.qpn, Transfer(region, 1))

        def finish():
            self.until(lambda: any(e.kind == "flow_done" and e.data["flow"] == flow for e in self.events))
            assert self.call(target, Agent.holds_pattern, region.key, size)
            self.call(target, Agent.disconnect, far.qpn)
            return self.call(source, Agent.disconnect, near.qpn).stats

        return finish

    def pids(self):
        return family(self._sandbox._process.pid)


def family(pid):
    """A process and its descendants, with their command lines."""
    found = {pid: Path(f"/proc/{pid}/cmdline").read_text().replace("\0", " ")}
    for children in Path(f"/proc/{pid}/task").glob("*/children"):
        for child in children.read_text().split():
            found |= family(int(child))
    return found


@pytest.fixture(scope="session", name="family")
def _family():
    return family


@pytest.fixture(scope="session")
def boot():
    for check in quick_checks()[0]:
        if not check.ok:
            pytest.skip(f"{check.name}: {check.detail}")

    @contextmanager
    def boot(*args, **kwargs):
        with closing(Rig(*args, **kwargs)) as rig:
            rig.start()
            yield rig

    return boot


@pytest.fixture(scope="module", params=["embedded", pytest.param("bmv2", marks=pytest.mark.bmv2)])
def switch(request):
    return request.param


@pytest.fixture(scope="module")
def lab(boot, switch):
    """The tiny fabric, shared by a file's tests. Each leaves it healthy."""
    with boot(switch=switch) as rig:
        yield rig
