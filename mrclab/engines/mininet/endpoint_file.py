"""The JSON file that tells a command on an agentless host about its ports and paths."""

import os
from pathlib import Path

from mrclab.engines.endpoint import endpoint_details
from mrclab.engines.engine import Setup

VARIABLE = "MRCLAB_ENDPOINT"


class EndpointFiles:
    """They are in this process's memory, so nothing is left on disk however the lab ends."""

    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._paths: dict[str, Path] = {}

    def environment(self, host: str) -> dict[str, str]:
        if host not in self._setup.fabric.agentless:
            return {}
        if host not in self._paths:
            path = self._paths[host] = Path(f"/proc/{os.getpid()}/fd/{os.memfd_create(f'{host}.json')}")
            path.write_text(endpoint_details(self._setup, host).json(), encoding="utf-8")
        return {VARIABLE: str(self._paths[host])}
