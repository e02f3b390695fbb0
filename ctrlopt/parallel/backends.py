"""The places where a pool's calls can run: here, in local processes, or on a user's executor."""

from __future__ import annotations

import os
from abc import ABC, abstractmethod
from concurrent.futures import (
    BrokenExecutor,
    Executor,
    Future,
    ProcessPoolExecutor,
    ThreadPoolExecutor,
)
from queue import LifoQueue
from typing import Any
from weakref import WeakKeyDictionary

from .calls import Done, Parcel, WorkerCrashed, attempt, call

MAX_LOCAL_WORKERS = 1_024
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")


class PoolBroken(RuntimeError):
    """The executor takes no more work."""

    @classmethod
    def by(cls, error: Exception) -> PoolBroken:
        return cls(f"The executor stopped taking work: {error!r}.")


class Backend(ABC):
    """Runs calls of one function."""

    @abstractmethod
    def submit(self, item: Any) -> Future[Done]:
        """Start a call. Raises `PoolBroken` if no more can be started."""

    def rescue(self, lost: Future[Done], error: Exception) -> Future[Done] | None:
        """A replacement for a call that was lost with its executor, if there can be one."""
        return None

    def close(self) -> None:  # noqa: B027  Most backends have nothing to end.
        """End whatever the backend itself has started."""


class InProcessBackend(Backend):
    """Makes each call at once, in the caller's thread."""

    def __init__(self, function: Parcel) -> None:
        self._function = function

    def submit(self, item: Any) -> Future[Done]:
        return _completed(attempt(self._function.value, item))


class LocalBackend(Backend):
    """Makes the calls in processes of our own, which start when they are first needed.

    A standard pool of several processes dies with any one of them. So each worker is a pool of its
    own, and a thread waits on each.
    """

    def __init__(self, function: Parcel, size: int, timeout: float | None) -> None:
        from .worker import Worker  # It loads joblib, which a serial run does without.

        if size > MAX_LOCAL_WORKERS:
            raise ValueError(f"At most {MAX_LOCAL_WORKERS:,} local workers; got {size:,}.")
        self._timeout = timeout
        environment = _thread_limits(size)
        self._workers = [Worker(function, environment) for _ in range(size)]
        # Last in, first out: a worker that is up is used before another is started.
        self._idle: LifoQueue[Worker] = LifoQueue()
        for worker in self._workers:
            self._idle.put(worker)
        self._threads = ThreadPoolExecutor(size, thread_name_prefix="ctrlopt")

    def submit(self, item: Any) -> Future[Done]:
        return self._threads.submit(self._run, Parcel(item))

    def close(self) -> None:
        # Side by side, since each process takes a while to end.
        with ThreadPoolExecutor(len(self._workers)) as closers:
            list(closers.map(lambda worker: worker.close(), self._workers))
        self._threads.shutdown()

    def _run(self, item: Parcel) -> Done:
        worker = self._idle.get()
        try:
            return worker.run(item, self._timeout)
        finally:
            self._idle.put(worker)


class ExecutorBackend(Backend):
    """Makes the calls on a user's executor, which it leaves open."""

    def __init__(self, function: Parcel, executor: Executor, timeout: float | None) -> None:
        self._function = function
        self._executor = executor
        self._timeout = timeout

    def submit(self, item: Any) -> Future[Done]:
        try:
            return self._submit(Parcel(item))
        except Exception as error:  # It is shut down or broken. Dask has its own classes for that.
            raise PoolBroken.by(error) from error

    def _submit(self, item: Parcel) -> Future[Done]:
        return self._submit_to(self._executor, item)

    def _submit_to(self, executor: Executor, item: Parcel) -> Future[Done]:
        if self._timeout is None:
            return executor.submit(call, self._function, item)
        from .worker import call_with_limit

        return executor.submit(call_with_limit, self._function, item, self._timeout)


class ProcessPoolBackend(ExecutorBackend):
    """Carries on after a user's `ProcessPoolExecutor` has died with one of its processes.

    Any call in the pool may have been the cause. So each runs again in a process of its own, as do
    all later ones, and only a call that kills its own process fails.
    """

    def __init__(self, function: Parcel, executor: Executor, timeout: float | None) -> None:
        super().__init__(function, executor, timeout)
        self._items_in_pool: WeakKeyDictionary[Future[Done], Parcel] = WeakKeyDictionary()

    def rescue(self, lost: Future[Done], error: Exception) -> Future[Done] | None:
        if not isinstance(error, BrokenExecutor):  # It was cancelled.
            return None
        if lost in self._items_in_pool:
            return self._submit_alone(self._items_in_pool[lost])
        return _completed(Done(error=WorkerCrashed("the worker's process died")))

    def _submit(self, item: Parcel) -> Future[Done]:
        try:
            future = super()._submit(item)
        except BrokenExecutor:
            return self._submit_alone(item)
        self._items_in_pool[future] = item
        return future

    def _submit_alone(self, item: Parcel) -> Future[Done]:
        # The objective may rely on the pool's initializer, and could give other costs without it.
        # Python has no public way to read a pool's initializer.
        dead: Any = self._executor
        single = ProcessPoolExecutor(1, dead._mp_context, dead._initializer, dead._initargs)
        future = self._submit_to(single, item)
        single.shutdown(wait=False)
        return future


def choose_backend(
    function: Parcel, size: int, executor: Executor | None, timeout: float | None
) -> Backend:
    """The backend for these options. A function that must travel and cannot is refused now."""
    # Only a process can be stopped, so a time limit needs one even in a serial run.
    needs_own_process = timeout is not None or (executor is None and size > 1)
    if needs_own_process:
        function.pack()
    if isinstance(executor, ProcessPoolExecutor):
        return ProcessPoolBackend(function, executor, timeout)
    if executor is not None:
        return ExecutorBackend(function, executor, timeout)
    if needs_own_process:
        return LocalBackend(function, size, timeout)
    return InProcessBackend(function)


def core_count() -> int:
    """The cores that this process may use, which a container or the scheduler may limit."""
    from joblib import cpu_count

    return cpu_count()


def _thread_limits(workers: int) -> dict[str, str]:
    """The environment in which workers share the cores, unless the user has set the limits."""
    if workers == 1:
        return {}
    share = str(max(core_count() // workers, 1))
    return {name: os.environ.get(name, share) for name in _THREAD_LIMITS}


def _completed(done: Done) -> Future[Done]:
    future: Future[Done] = Future()
    future.set_result(done)
    return future
