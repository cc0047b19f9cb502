"""The process in which points run, and the handle on it.

It is a fresh interpreter, not a multiprocessing child: that would import the user's script again, and one
crash in a pool fails every point under way.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import threading
import traceback
from dataclasses import asdict, dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import IO, Any

from mrclab.errors import MrclabError
from mrclab.inputs.document import Document
from mrclab.inputs.plugins import describe_failure
from mrclab.runs import fluid
from mrclab.runs.runner import Plan


@dataclass(frozen=True)
class Job:
    name: str
    experiment: dict[str, Any]
    switch: str
    hashes: list[str]  # that its P4 and plug-ins must still have


class Worker:
    """Runs one job at a time. It ends when its input closes, so not even kill -9 leaves it behind."""

    def __init__(self) -> None:
        self._output = tempfile.TemporaryFile("a+b", buffering=0)  # noqa: SIM115
        self._process = subprocess.Popen(
            [sys.executable, "-Pu", "-X", "faulthandler", "-m", "mrclab.sweeps.worker"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._output,
            env={**os.environ, "PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            start_new_session=True,  # out of reach of Ctrl-C
        )

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def run(self, job: Job, folder: Path) -> str | None:
        """Fill `folder`. Returns the cause if that gave no result."""
        requests, replies = self._process.stdin, self._process.stdout
        assert requests and replies
        with contextlib.suppress(OSError):  # if it is dead, there will be no reply either
            requests.write(json.dumps([asdict(job), str(folder)]).encode() + b"\n")
            requests.flush()
        reply = replies.readline()
        cause: str | None = json.loads(reply) if reply.endswith(b"\n") else _death(self._process.wait())
        folder.mkdir(exist_ok=True)
        self._output.seek(0)
        if output := self._output.read():
            (folder / "output.txt").write_bytes(output)
        self._output.seek(0)
        self._output.truncate()
        return cause

    def kill(self) -> None:
        """From any thread. A `run` under way returns."""
        self._process.kill()
        self._process.wait()

    def close(self) -> None:
        self.kill()
        for stream in (self._process.stdin, self._process.stdout, self._output):
            with contextlib.suppress(OSError):
                if stream:
                    stream.close()


def _death(status: int) -> str:
    if status >= 0:
        return f"its worker process exited with status {status}"
    hint = ", as when memory runs out" if -status == signal.SIGKILL else ""
    return f"its worker process was ended by signal {-status} ({signal.strsignal(-status)}){hint}"


def _run(job: Job, folder: str) -> str | None:
    # A plug-in's globals must not carry over, or a result would depend on which points ran before it.
    for module in [name for name in sys.modules if name.startswith("_plugin_")]:
        del sys.modules[module]
    try:
        document = Document(job.experiment, f"{job.name}.yaml")
        if fluid.is_wanted(document, None):
            result = fluid.plan(document).run(folder, report=False)
        else:
            plan = Plan.from_document(document)
            result = plan.run(plan.lab(None, job.switch, None, folder, False), report=False)
    except MrclabError as error:
        return str(error)
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        return describe_failure(error) or f"{type(error).__name__}: {error}"
    if not {result.p4_hash, *result.plugin_hashes.values()} <= set(job.hashes):
        return "its P4 or a plug-in was edited while the sweep ran"
    return None


def _listen(requests: IO[str], inbox: SimpleQueue[str]) -> None:
    for line in requests:
        inbox.put(line)
    os._exit(0)


def _serve() -> None:
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    # A plug-in may print, or stop at a breakpoint.
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    inbox: SimpleQueue[str] = SimpleQueue()
    threading.Thread(target=_listen, args=(requests, inbox), daemon=True).start()
    while True:
        job, folder = json.loads(inbox.get())
        print(json.dumps(_run(Job(**job), folder)), file=replies, flush=True)


if __name__ == "__main__":
    _serve()
