"""A lab's live page: what joins the server to the lab."""

import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cached_property
from importlib.resources import files
from string import Template
from typing import Any

from mrclab.live.actions import parse_action, perform
from mrclab.live.driver import Driver
from mrclab.live.server import ADDRESS, Server
from mrclab.live.view import View
from mrclab.report.fabric_data import Drawing, asset, fabric_script, script_json
from mrclab.runs.lab import Lab

VIRTUAL_POLL_MS, REAL_TIME_POLL_MS = 200, 500


def _own_asset(name: str) -> str:
    return (files("mrclab.live") / "assets" / name).read_text(encoding="utf-8")


class LivePage:
    def __init__(self, lab: Lab) -> None:
        self._lab = lab
        self.driver = Driver(lab)

    @cached_property
    def _view(self) -> View:
        return View(self._lab)

    def html(self, nonce: str) -> str:
        lab, is_virtual = self._lab, self.driver.is_virtual
        setup = {
            "name": lab.name,
            "shape": Drawing(lab.fabric).shape(),
            "agent_hosts": lab.fabric.agent_hosts,
            "host_rate_bps": lab.fabric.host_rate_bps(lab.fabric.fastest_host),
            "slowdowns": self.driver.slowdowns if is_virtual else [],
            "poll_ms": VIRTUAL_POLL_MS if is_virtual else REAL_TIME_POLL_MS,
        }
        return Template(_own_asset("live.html")).substitute(
            nonce=nonce,
            style=asset("fabric.css") + _own_asset("live.css"),
            setup=script_json(setup),
            script=fabric_script() + _own_asset("chart.js") + _own_asset("live.js"),
        )

    def state(self, flow: str) -> dict[str, Any]:
        driver = self.driver
        state = driver.call(lambda: self._view.state(flow))
        return state | {key: getattr(driver, key) for key in ("slowdown", "paused", "lagging", "error")}

    def act(self, body: bytes) -> None:
        action = parse_action(body)
        self.driver.call(lambda: perform(action, self._lab, self.driver))


@contextmanager
def serving(server: Server, lab: Lab) -> Iterator[None]:
    """Show a running lab. Once this ends, nothing that a page asks reaches the lab."""
    page = server.site = LivePage(lab)
    closing = threading.Event()

    def listen() -> None:  # unlike serve_forever, this never wakes unasked
        while not closing.is_set():
            server.handle_request()

    threading.Thread(target=listen, name="mrclab-http", daemon=True).start()
    try:
        yield
    finally:
        closing.set()
        with suppress(OSError):
            socket.create_connection((ADDRESS, server.server_address[1]), timeout=1).close()
        page.driver.close()
