"""A connection to a Dask cluster, for the runner."""

from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, Future
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

from joblib._dask import DaskDistributedBackend

from decursus.errors import InputError

_SECONDS_TO_CONNECT, _SECONDS_FOR_A_WORKER = 10, 120
_ATTEMPTS = 4


class _Backend(DaskDistributedBackend):
    """joblib's, which would otherwise wait for ever on a job that Dask has given up."""

    def submit(self, func: Any, callback: Any = None) -> Future[Any]:
        future: Future[Any] = super().submit(func, callback)
        future.add_done_callback(lambda done: done.exception() and callback(done.exception()))
        return future

    def retrieve_result_callback(self, out: Any) -> Any:
        if isinstance(out, BaseException):
            raise out
        return super().retrieve_result_callback(out)

    def effective_n_jobs(self, n_jobs: int) -> int:
        # With one, joblib would run the jobs on this machine.
        return max(2, sum(self.client.nthreads().values()))


class Cluster:
    def __init__(self, address: str, client: Any) -> None:
        self._address, self._client = address, client
        self._sent: dict[int, tuple[Any, Any]] = {}

    def close(self) -> None:
        self._client.close()

    def share(self, shared: Sequence[Any], run: Callable[[Any, Sequence[Any]], None]) -> None:
        """Calls `run(joblib's backend, the workers' copies of shared)`, again if all copies are lost."""
        from distributed import KilledWorker

        for _ in range(_ATTEMPTS):
            try:
                self._check_workers()
                return run(_Backend(client=self._client), [self._send(data) for data in shared])
            except KilledWorker:
                raise InputError(
                    f"One job keeps ending its worker at {self._address}. Give each worker more memory."
                ) from None
            except (CancelledError, ConnectionError):
                self._sent.clear()
        raise InputError(f"The cluster at {self._address} keeps losing its data. Look at its workers' logs.")

    def _check_workers(self) -> None:
        if self._client.status != "running":
            raise InputError(f"The Dask scheduler at {self._address} has gone. Start it and run this again.")
        try:
            self._client.wait_for_workers(1, _SECONDS_FOR_A_WORKER)
        except TimeoutError:
            raise InputError(f"The Dask scheduler at {self._address} has no workers. Start some.") from None
        ours = version("decursus")
        for worker, theirs in self._client.run(version, "decursus", on_error="return").items():
            # A worker that does not answer is one that has just died.
            if theirs != ours and not isinstance(theirs, OSError):
                raise InputError(f"The worker at {worker} needs decursus {ours}, as on this machine.")

    def _send(self, data: Any) -> Any:
        if id(data) in self._sent:
            return self._sent[id(data)][1]
        (copy,) = self._client.scatter([data], broadcast=True, hash=False)
        # What cannot change serves later jobs too. Holding it here keeps its id its own.
        if getattr(getattr(data, "__dataclass_params__", None), "frozen", False):
            self._sent[id(data)] = data, copy
        return copy


def connect(address: str) -> Cluster:
    if find_spec("distributed") is None:
        raise InputError('A cluster needs Dask: pip install "decursus[cluster]".')
    from distributed import Client

    try:
        return Cluster(address, Client(address, timeout=_SECONDS_TO_CONNECT, set_as_default=False))
    except (OSError, ValueError):
        raise InputError(
            f"No Dask scheduler answers at `{address}`. Give the address that `dask scheduler` prints, "
            "such as tcp://10.0.0.5:8786."
        ) from None
