"""Spreads independent tasks over this machine's cores, or over a Dask cluster.

Each task has its own seed and the results keep their order, so where they ran leaves no trace.
"""

import multiprocessing
import os
import signal
from collections.abc import Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor
from contextlib import contextmanager
from typing import Any, Protocol, TypeVar

from simreal_ros.common.errors import InputError, SimrealError, needs_extra
from simreal_ros.version import __version__

Result = TypeVar("Result", covariant=True)

# The matrices are tiny: BLAS threads would only fight over the cores.
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
_CONNECT_WITHIN = 10  # s


class Runnable(Protocol[Result]):
    """A piece of work that can be pickled and run in another process."""

    def run(self) -> Result:
        """Does the work, and returns its result."""


def run(
    tasks: Sequence[Runnable[Result]], scheduler: str = "", per_process: int = 12
) -> Iterator[Result]:
    """Runs the tasks, and yields their results in the tasks' order.

    Args:
        tasks: What to run.
        scheduler: The address of a Dask scheduler. Without one, this machine's cores are used.
        per_process: How many tasks justify a local process, which takes a second to start.

    Raises:
        InputError: If the scheduler does not answer, or has no workers of this version.
        SimrealError: If a task kills a process, or keeps killing the cluster's workers.
    """
    count = min(len(os.sched_getaffinity(0)), len(tasks) // per_process)
    if scheduler:
        return _on_cluster(tasks, scheduler)
    return _on_cores(tasks, count) if count > 1 else map(_run, tasks)


def _run(task: Runnable[Result]) -> Result:
    return task.run()


def _on_cores(tasks: Sequence[Runnable[Result]], count: int) -> Iterator[Result]:
    context = multiprocessing.get_context("spawn")
    pool = ProcessPoolExecutor(count, context, signal.signal, (signal.SIGINT, signal.SIG_IGN))
    try:
        with _one_thread_each():
            results = pool.map(_run, tasks)
        yield from results
    except BrokenExecutor as error:
        raise SimrealError("a worker process crashed, or ran out of memory") from error
    finally:
        pool.shutdown(cancel_futures=True)


@contextmanager
def executor(scheduler: str) -> Iterator[Executor | None]:
    """An executor on the Dask cluster, for work that comes bit by bit. None without a scheduler."""
    if not scheduler:
        yield None
        return
    with _cluster(scheduler) as client:
        yield client.get_executor(pure=False)


def _on_cluster(tasks: Sequence[Runnable[Result]], address: str) -> Iterator[Result]:
    with _cluster(address) as client:
        for future in client.map(_run, tasks, pure=False):
            yield future.result()


@contextmanager
def _cluster(address: str) -> Iterator[Any]:
    """A client of the scheduler at ``address``. Dask reruns whatever a lost worker took with it."""
    with needs_extra("dask"):
        from distributed import Client, KilledWorker
        from distributed.comm.addressing import get_address_host

    try:
        get_address_host(address)  # a client that is given nonsense hangs as it is collected
        client: Any = Client(address, timeout=_CONNECT_WITHIN, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at '{address}': {error}") from error
    with client:
        _check_workers(client, address)
        try:
            yield client
        except KilledWorker as error:
            raise SimrealError(f"a task keeps killing the cluster's workers: {error}") from error


def _check_workers(client: Any, address: str) -> None:
    def installed() -> str:  # sent by value, so that it runs where the package is missing
        try:
            return str(__import__("simreal_ros").__version__)
        except ImportError:
            return "none"

    try:
        client.wait_for_workers(1, timeout=6 * _CONNECT_WITHIN)
    except (TimeoutError, OSError) as error:
        raise InputError(f"the Dask scheduler at '{address}' has no workers") from error
    for worker, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            raise InputError(
                f"the worker {worker} needs simreal_ros {__version__}, and has {version}"
            )


@contextmanager
def _one_thread_each() -> Iterator[None]:
    unset = {name: value for name, value in ONE_THREAD.items() if name not in os.environ}
    os.environ.update(unset)
    try:
        yield
    finally:
        for name in unset:
            del os.environ[name]
