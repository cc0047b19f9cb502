"""The processes of users' programs, which both engines start and watch in the same way."""

import os
import signal
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, nullcontext, suppress
from pathlib import Path

import psutil

from mrclab.engines.parts import Launch

NOT_STARTED = 127  # the status of a shell that finds no such command


class Process:
    """A shell, with all that it starts."""

    def __init__(
        self,
        launch: Launch,
        environment: Mapping[str, str],
        inside_host: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        self.launch = launch
        self.status: int | None = None  # once it has ended. A negative one is the signal that ended it
        self.server: Process | None = None  # which must listen before this starts
        self._environment, self._inside_host = environment, inside_host
        self._child: subprocess.Popen[bytes] | None = None

    def poll(self) -> None:
        """Start it if it is due, and see whether it has ended."""
        if self.status is not None:
            return
        if self._child is None:
            if self.server is None or self.server.status is not None or self.server._is_listening():
                self._start()
        elif self._child.poll() is not None:
            self.kill()  # whatever it left in the background

    def kill(self) -> None:
        if self.status is not None:
            return
        if self._child is None:
            self.status = -signal.SIGTERM
            return
        for member in list(self._family()):
            with suppress(psutil.Error):
                member.kill()
        if hasattr(os, "killpg"):  # orphans are still in its group
            with suppress(OSError):
                os.killpg(self._child.pid, signal.SIGKILL)
        self.status = self._child.wait()

    def _start(self) -> None:
        launch = self.launch
        environment = {"OMP_NUM_THREADS": "1", "PYTHONUNBUFFERED": "1", **os.environ}
        environment["PATH"] = os.pathsep.join(
            [str(Path(sys.executable).parent), os.environ.get("PATH", os.defpath)]
        )
        try:
            with launch.output.open("ab") as output, self._inside_host():
                self._child = subprocess.Popen(
                    launch.command,
                    shell=True,
                    cwd=launch.folder,
                    env={**environment, **launch.environment, **self._environment},
                    stdin=subprocess.DEVNULL,
                    stdout=output,
                    stderr=subprocess.STDOUT,
                    start_new_session=True,
                )
        except OSError as error:
            self.status = NOT_STARTED
            with suppress(OSError):
                launch.output.write_text(f"It could not start: {error}\n", encoding="utf-8")

    def _family(self) -> Iterator[psutil.Process]:
        if self._child is not None and self._child.returncode is None:
            with suppress(psutil.Error):
                yield (shell := psutil.Process(self._child.pid))
                yield from shell.children(recursive=True)

    def _is_listening(self) -> bool:
        with self._inside_host():
            for member in self._family():
                with suppress(psutil.Error):
                    if any(each.status == psutil.CONN_LISTEN for each in member.net_connections("tcp")):
                        return True
        return False


def put_server_first(processes: list[Process]) -> None:
    for client in processes[1:]:
        client.server = processes[0]
