"""The one runner for folds, ensemble members, grid points and bootstraps."""

import hashlib
import json
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from contextvars import Context, ContextVar
from dataclasses import asdict, dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
from joblib import Parallel, cpu_count, delayed
from safetensors import safe_open
from safetensors.numpy import save
from threadpoolctl import threadpool_limits

from decursus.arrays import State
from decursus.errors import InputError
from decursus.notices import Said, Steps, silenced, tell

if TYPE_CHECKING:
    from decursus.running.dask_connection import Cluster

T = TypeVar("T")
_SECONDS_TO_STOP = 1.5


class _Crew:
    """The cores that some jobs share with the jobs that they start. A running job holds one."""

    def __init__(self, cores: int) -> None:
        self.size, self.free, self.cancelled = cores, threading.Semaphore(cores), threading.Event()
        self._running, self._changed = 0, threading.Condition()
        self._failures: list[BaseException] = []

    @contextmanager
    def leading(self) -> Iterator[None]:
        """On the way out, tells any job that is still running to stop, and waits a moment for it."""
        try:
            with threadpool_limits(1):
                yield
        except KeyboardInterrupt:
            if self._failures:  # the cause, and not a job that stopped because of it
                raise self._failures[0] from None
            raise
        finally:
            self.cancelled.set()
            with self._changed:
                self._changed.wait_for(lambda: not self._running, _SECONDS_TO_STOP)

    @contextmanager
    def lending(self) -> Iterator[None]:
        """A job that waits for jobs of its own lends them its core."""
        self.free.release()
        try:
            yield
        except BaseException as failure:
            self._failures.append(failure)
            self.cancelled.set()
            raise
        finally:
            self.free.acquire()

    def run(self, job: Callable[..., T], *shared: Any) -> T:
        # A fresh context, so that a job behaves alike on the caller's thread, another, or another machine.
        context = Context()
        context.run(_crew.set, self)
        with self.free:
            self._count(+1)
            try:
                context.run(stop_if_cancelled)
                return context.run(job, *shared)
            finally:
                self._count(-1)

    def _count(self, change: int) -> None:
        with self._changed:
            self._running += change
            self._changed.notify_all()


_crew: ContextVar[_Crew | None] = ContextVar("crew", default=None)


def seed_for(seed: int, *key: object) -> int:
    """A seed that depends only on the study's seed and the job's key, never on the order of work."""
    return int.from_bytes(hashlib.sha256(repr((int(seed), *map(str, key))).encode()).digest()[:4]) >> 1


def stop_if_cancelled() -> None:
    """Long jobs call this between steps, because a thread cannot be interrupted from outside."""
    if (crew := _crew.get()) is not None and crew.cancelled.is_set():
        raise KeyboardInterrupt


@contextmanager
def idle_cores(most: int) -> Iterator[int]:
    """Borrows for a moment up to `most` cores that no job of this one's crew is using. Yields how many."""
    crew, taken = _crew.get(), 0
    while crew and taken < most and crew.free.acquire(blocking=False):
        taken += 1
    try:
        yield taken
    finally:
        if crew and taken:
            crew.free.release(taken)


@dataclass(frozen=True)
class Runner:
    """Runs each job on one core: of this machine, or of the Dask cluster whose address is `cluster`."""

    cores: int = field(default_factory=cpu_count)
    folder: Path | None = None  # where `keep` holds finished jobs
    cluster: str | None = None
    _connection: "Cluster | None" = field(default=None, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.cluster is not None and self._connection is None:
            from decursus.running.dask_connection import connect

            object.__setattr__(self, "_connection", connect(self.cluster))

    @classmethod
    def of(cls, jobs: int | None, folder: Path | None = None, cluster: str | None = None) -> "Runner":
        """On at most `jobs` cores, as a user gives that number. None and -1 mean all."""
        if jobs is not None and jobs < 1 and jobs != -1:
            raise InputError(f"`jobs` must be at least 1, or -1 for all cores, not {jobs}.")
        return cls(cpu_count() if jobs is None or jobs == -1 else jobs, folder, cluster)

    def __enter__(self) -> "Runner":
        return self

    def __exit__(self, *_: object) -> None:
        """Leaves the cluster, which then drops the data and any jobs not yet started."""
        if self._connection:
            self._connection.close()

    def __reduce__(self) -> tuple[Any, ...]:
        """A runner that is sent to a worker has one core there, and none of this machine's disk."""
        return Runner, (1,)

    def within(self, key: str) -> "Runner":
        """A runner whose kept jobs are apart from those of any other key."""
        return replace(self, folder=self.folder and self.folder / key)

    def map(
        self, work: Callable[..., T], jobs: Sequence[tuple[Any, ...]], label: str, shared: Sequence[Any] = ()
    ) -> list[T]:
        """`work(*shared, *job)` for each job, in order. `shared` is the large data that all jobs read."""
        results: dict[int, tuple[T, Said]] = {}
        self._run(work, dict(enumerate(jobs)), label, shared, results.__setitem__)
        return [_told(results[number]) for number in range(len(jobs))]

    def keep(
        self,
        work: Callable[..., State],
        jobs: Mapping[str, tuple[Any, ...]],
        label: str,
        shared: Sequence[Any] = (),
    ) -> dict[str, State]:
        """Like `map`, but each result is saved under its key, and one already saved is not run again."""
        paths = {key: self.folder / f"{key}.safetensors" for key in jobs} if self.folder else {}
        results = {key: _read(path) for key, path in paths.items() if path.exists()}

        def finished(key: str, result: tuple[State, Said]) -> None:
            results[key] = result
            if key in paths:
                _write(paths[key], *result)

        self._run(
            work, {key: job for key, job in jobs.items() if key not in results}, label, shared, finished
        )
        return {key: _told(results[key]) for key in jobs}

    def _run(
        self,
        work: Callable[..., T],
        jobs: Mapping[Any, tuple[Any, ...]],
        label: str,
        shared: Sequence[Any],
        finished: Callable[[Any, tuple[T, Said]], None],
    ) -> None:
        left = {key: partial(_keyed, key, work, job) for key, job in jobs.items()}

        def run_left(backend: Any, threads: int, run: Callable[..., Any], data: Sequence[Any]) -> None:
            parallel = Parallel(threads, backend, "generator_unordered", batch_size=1, pre_dispatch="all")
            with closing(parallel([delayed(run)(job, *data) for job in left.values()])) as results:
                for key, result in results:
                    finished(key, result)
                    del left[key]
                    if not parent:
                        steps.advance()

        parent, threads = _crew.get(), min(self.cores, len(jobs))
        if not jobs:
            return
        if parent:
            with parent.lending():
                run_left("threading", min(threads, parent.size), parent.run, shared)
            return
        with Steps(label, len(jobs)) as steps:
            if self._connection:
                self._connection.share(shared, lambda backend, sent: run_left(backend, -1, _on_worker, sent))
            else:
                with (crew := _Crew(self.cores)).leading():
                    run_left("threading", threads, crew.run, shared)


def _keyed(
    key: Any, work: Callable[..., T], job: tuple[Any, ...], *shared: Any
) -> tuple[Any, tuple[T, Said]]:
    """What a job says travels back with its result, since it may run on another thread or machine."""
    with silenced() as said:
        return key, (work(*shared, *job), said)


def _told(result: tuple[T, Said]) -> T:
    tell(result[1])
    return result[0]


def _on_worker(job: Callable[..., T], *shared: Any) -> T:
    threadpool_limits(1)  # for good, as the worker's other threads may be running jobs too
    return _Crew(1).run(job, *shared)


def _read(path: Path) -> tuple[State, Said]:
    with safe_open(path, "numpy") as saved:
        texts, arrays = saved.metadata(), {key: saved.get_tensor(key) for key in saved.keys()}  # noqa: SIM118
    return (json.loads(texts["plain"]), arrays), Said(**json.loads(texts["said"]))


def _write(path: Path, state: State, said: Said) -> None:
    plain, arrays = state
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_suffix(".draft")
    packed = {key: np.asarray(array, order="C") for key, array in arrays.items()}
    draft.write_bytes(save(packed, {"plain": json.dumps(plain), "said": json.dumps(asdict(said))}))
    draft.replace(path)
