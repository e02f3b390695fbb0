"""A number of calls in flight, wherever they run."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Hashable, Iterable, Iterator
from concurrent.futures import (
    FIRST_COMPLETED,
    BrokenExecutor,
    CancelledError,
    Executor,
    Future,
    wait,
)
from contextlib import closing
from functools import partial
from typing import Any

from ctrlopt.core.checks import optional_number, whole_number

from .backends import PoolBroken, choose_backend, core_count
from .calls import Done, Parcel

# On Windows, Ctrl-C is noticed only between waits.
_WAIT_SECONDS = 0.25
# No call to another process returns sooner, so a shorter time limit is a mistake.
_SHORTEST_TIMEOUT = 0.001


class Pool:
    """Calls of one function, each known by a key. Nothing starts before the first `submit`.

    With one worker, no executor and no time limit, `submit` makes the call itself.

    Args:
        workers: Calls in flight; -1 for one a core. By default 1, or the size of `executor`.
        timeout: Seconds after which a call is killed and fails with a `TimeoutError`.

    Attributes:
        reopen: Makes another pool like this one. Keywords replace its options.
    """

    def __init__(
        self,
        function: Callable[[Any], Any],
        workers: int | None = None,
        executor: Executor | None = None,
        timeout: float | None = None,
    ) -> None:
        if executor is not None and not isinstance(executor, Executor):
            raise TypeError(
                "executor must be a concurrent.futures.Executor, such as ThreadPoolExecutor(4) or "
                f"Dask's client.get_executor(); got {executor!r}."
            )
        self.size = _pool_size(workers, executor)
        timeout = optional_number("timeout", timeout, least=_SHORTEST_TIMEOUT)
        if timeout == math.inf:
            timeout = None
        self._backend = choose_backend(Parcel(function), self.size, executor, timeout)
        self._futures: dict[Hashable, Future[Done]] = {}
        self.reopen = partial(Pool, function, workers=workers, executor=executor, timeout=timeout)

    @property
    def is_idle(self) -> bool:
        return not self._futures

    @property
    def is_full(self) -> bool:
        return len(self._futures) >= self.size

    def submit(self, key: Hashable, item: Any) -> None:
        """Start the call `function(item)`."""
        self._futures[key] = self._backend.submit(item)

    def finished(self, *, block: bool) -> Iterator[tuple[Any, Done]]:
        """The calls that have ended, by key.

        A call leaves the pool only once the caller has dealt with it, so Ctrl-C cannot lose it.

        Args:
            block: Wait until there is one.

        Raises:
            PoolBroken: After the calls that did end, if others were lost with the executor.
        """
        while block and self._futures and not self._ended():
            wait(self._futures.values(), _WAIT_SECONDS, FIRST_COMPLETED)
        loss = None
        for key, future in self._ended():
            try:
                done = future.result()
            except (BrokenExecutor, CancelledError) as error:
                replacement = self._backend.rescue(future, error)
                if replacement is None:
                    loss = error
                else:
                    self._futures[key] = replacement
                continue
            except Exception as error:  # The executor's own, such as Dask's KilledWorker.
                done = Done(error=error)
            yield key, done
            del self._futures[key]
        if loss is not None:
            raise PoolBroken.by(loss) from loss

    def returned(self) -> Iterator[tuple[Any, Done]]:
        """The calls that have returned a value. Ctrl-C itself may be what made others fail."""
        for key, future in self._ended():
            arrived = not future.cancelled() and future.exception() is None
            if arrived and future.result().error is None:
                yield key, future.result()

    def close(self) -> None:
        """Cancel what is in flight and end the local processes. A user's executor stays open."""
        for future in self._futures.values():
            future.cancel()
        self._backend.close()

    def _ended(self) -> list[tuple[Hashable, Future[Done]]]:
        return [(key, future) for key, future in self._futures.items() if future.done()]


def spread(
    function: Callable[[Any], Any],
    items: Iterable[Any],
    *,
    workers: int | None = None,
    executor: Executor | None = None,
) -> Iterator[Any]:
    """Like `map`, with the calls spread as those of `minimize` are. An error is raised at once."""
    # This is no generator itself, so that a bad option is refused by the call.
    return _values_in_order(Pool(function, workers, executor), list(items))


def _values_in_order(pool: Pool, items: list[Any]) -> Iterator[Any]:
    waiting = deque(enumerate(items))
    values: dict[int, Any] = {}
    with closing(pool):
        for turn in range(len(items)):
            while turn not in values:
                while waiting and not pool.is_full:
                    pool.submit(*waiting.popleft())
                for index, done in pool.finished(block=True):
                    if done.error is not None:
                        raise done.error
                    values[index] = done.value
            yield values.pop(turn)


def _pool_size(workers: int | None, executor: Executor | None) -> int:
    if workers == -1:
        return core_count()
    if workers is not None:
        return whole_number("workers", workers, least=1)
    if executor is None:
        return 1
    return _executor_size(executor) or core_count()


def _executor_size(executor: Executor) -> int | None:
    """The `Executor` interface does not tell its size. Dask's and Python's own keep it here."""
    dask_client: Any = getattr(executor, "_client", None)
    if hasattr(dask_client, "nthreads"):
        return sum(dask_client.nthreads().values())
    return getattr(executor, "_max_workers", None)
