"""Running points in processes on this machine."""

from collections.abc import Generator, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from pathlib import Path

from mrclab.machine import cores as cores
from mrclab.sweeps.grid import Point
from mrclab.sweeps.worker import Job, Worker

# Each point as it ends, with the cause if it has no result. Its files are then in `scratch / point.name`.
Outcomes = Generator[tuple[Point, str | None], None, None]


def job_for(name: str, point: Point) -> Job:
    variant = point.variant
    return Job(name, variant.experiment | {"seed": point.seed}, variant.switch, variant.hashes)


def run_locally(name: str, points: Sequence[Point], scratch: Path, jobs: int) -> Outcomes:
    waiting = list(reversed(points))
    workers: list[Worker] = []
    running: dict[Future[str | None], tuple[Point, Worker]] = {}
    threads = ThreadPoolExecutor(jobs)

    def start(worker: Worker | None) -> None:
        if worker is None:
            workers.append(worker := Worker())
        point = waiting.pop()
        running[threads.submit(worker.run, job_for(name, point), scratch / point.name)] = point, worker

    try:
        while waiting or running:
            while waiting and len(running) < jobs:
                start(None)
            # Windows delivers Ctrl-C only between waits.
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                point, worker = running.pop(future)
                yield point, future.result()
                if waiting and worker.alive:
                    start(worker)
                else:
                    workers.remove(worker)
                    worker.close()
    finally:
        for worker in workers:
            worker.kill()
        threads.shutdown()
        for worker in workers:
            worker.close()
