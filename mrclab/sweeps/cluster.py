"""Running points on a Dask cluster, whose workers need not share a file system with the client."""

import io
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import cache
from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from mrclab.errors import InputError, MrclabError
from mrclab.inputs.plugins import is_plugin
from mrclab.sweeps.grid import Point
from mrclab.sweeps.local import Outcomes, job_for
from mrclab.sweeps.sources import Parcel, installed
from mrclab.sweeps.worker import Job, Worker

CONNECT_TIMEOUT_S = 10.0
WORKER_TIMEOUT_S = 60.0
MAX_SUBMITTED = 1000


def _distributed() -> Any:
    try:
        return import_module("distributed")
    except ImportError:
        raise MrclabError("--dask needs Dask. Install it with: pip install 'mrclab[dask]'") from None


@contextmanager
def connect(address: str) -> Iterator[Any]:
    """A client of a cluster that has workers, all with this mrclab."""
    distributed = _distributed()
    try:
        client = distributed.Client(address, timeout=CONNECT_TIMEOUT_S, set_as_default=False)
    except (ValueError, TypeError) as error:
        raise InputError(f"--dask {address}: {error}. Write it like tcp://HOST:8786.") from None
    except (OSError, RuntimeError) as error:
        raise MrclabError(
            f"cannot reach a Dask scheduler at {address}: {error}. "
            "Check the address that `dask scheduler` printed, or leave out --dask."
        ) from None
    with closing(client):
        try:
            client.wait_for_workers(1, timeout=WORKER_TIMEOUT_S)
        except TimeoutError:
            raise MrclabError(f"{address} has no workers. Start some with: dask worker {address}") from None
        ours = installed()
        for worker, theirs in client.run(installed, on_error="return").items():
            if theirs != ours:
                raise MrclabError(f"the Dask worker {worker} {_mismatch(theirs, ours)}.")
        yield client


def _mismatch(theirs: object, ours: str) -> str:
    found = f"mrclab {theirs}" if isinstance(theirs, str) else f"no usable mrclab ({theirs})"
    return f"has {found}, but the sweep needs {ours}. Install the same on every worker"


def run_on_cluster(
    client: Any, name: str, points: Sequence[Point], scratch: Path, jobs: int | None
) -> Outcomes:
    pack, ours = cache(Parcel.pack), installed()
    waiting = iter(points)
    running: dict[Any, Point] = {}
    finished = _distributed().as_completed(loop=client.loop)

    def submit(count: int) -> None:
        for point in islice(waiting, count):
            parcel = pack(point.variant.p4, point.variant.plugins)
            task = _Task(job_for(name, point), point.variant.p4.as_posix(), parcel, ours)
            future = client.submit(task.run, pure=False)
            running[future] = point
            finished.add(future)

    submit(jobs or MAX_SUBMITTED)
    for future in finished:
        point = running.pop(future)
        (scratch / point.name).mkdir()
        try:
            cause, archive = future.result()
        except Exception as error:
            if future.cancelled() or client.status != "running":
                raise MrclabError("lost the Dask scheduler. Run the sweep again to resume it.") from None
            cause = f"on the cluster: {type(error).__name__}: {error}"
        else:
            with zipfile.ZipFile(io.BytesIO(archive)) as files:
                files.extractall(scratch / point.name)
        future.release()
        yield point, cause
        submit(1)


class _Task:
    """Runs on a Dask worker, but in a process of its own: a crash then costs one point, and threads use cores."""

    def __init__(self, job: Job, p4: str, parcel: Parcel, mrclab: str) -> None:
        self.job, self.p4, self.parcel, self.mrclab = job, p4, parcel, mrclab

    def run(self) -> tuple[str | None, bytes]:
        """The cause if there is no result, and the run's folder as a zip archive."""
        if (here := installed()) != self.mrclab:  # it may have joined after the client's check
            raise MrclabError(f"the worker {_mismatch(here, self.mrclab)}")
        with tempfile.TemporaryDirectory(prefix="mrclab-") as scratch:
            root = Path(scratch).resolve()
            moved = self.parcel.unpack(root / "files")
            cause = self._supervise(self._relocated(moved), root / "run")
            archive = io.BytesIO()
            with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as files:
                for file in (root / "run").iterdir():
                    files.writestr(file.name, _restored(file.read_bytes(), root / "files"))
            return cause and _restored(cause.encode(), root / "files").decode(), archive.getvalue()

    def _relocated(self, moved: dict[str, str]) -> Job:
        def relocate(value: Any) -> Any:
            if not (isinstance(value, str) and is_plugin(value)):
                return value
            path, _, attribute = value.replace("\\", "/").rpartition(":")
            return f"{moved[path]}:{attribute}"

        def own_transport(owner: dict[str, Any]) -> dict[str, Any]:
            if "transport" not in owner:
                return {}
            return {"transport": {key: relocate(value) for key, value in owner["transport"].items()}}

        experiment = self.job.experiment
        changes = own_transport(experiment) | {
            "traffic": [
                entry | own_transport(entry) | {"pattern": relocate(entry["pattern"])}
                for entry in experiment["traffic"]
            ],
            "entries": relocate(experiment.get("entries")),
            "p4": moved[self.p4],
        }
        return replace(self.job, experiment=experiment | changes)

    def _supervise(self, job: Job, folder: Path) -> str | None:
        """Dask cannot stop a running task, so this one looks whether its client still wants it."""
        host = _distributed().get_worker()
        state = host.state.tasks[host.get_current_task()]
        with closing(Worker()) as worker, ThreadPoolExecutor(1) as thread:
            future = thread.submit(worker.run, job, folder)
            while not wait([future], 0.2).done:
                if state.state == "cancelled":
                    worker.kill()
            return future.result()


def _restored(text: bytes, root: Path) -> bytes:
    """With the client's paths, so that errors name its files and experiment.yaml runs there."""
    return text.replace(bytes(root), b"")
