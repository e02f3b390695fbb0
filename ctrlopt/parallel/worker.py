"""One local process that can be killed and replaced without disturbing any other."""

from __future__ import annotations

import multiprocessing
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Mapping
from concurrent.futures import BrokenExecutor, CancelledError, Future
from contextlib import closing, suppress
from typing import Any

import psutil
from joblib.externals.loky import ProcessPoolExecutor

from .calls import Done, Parcel, WorkerCrashed, attempt, call

_WATCH_SECONDS = 0.5
_function: Parcel  # Set in a worker's process.


class Worker:
    """Runs one function, one item at a time. The process starts when it is first needed."""

    def __init__(self, function: Parcel, env: Mapping[str, str] | None = None) -> None:
        self._function, self._env = function, dict(env or {})
        self._process: ProcessPoolExecutor | None = None
        self._lock = threading.Lock()
        self._busy = self._closed = False

    def run(self, item: Parcel, timeout: float | None) -> Done:
        """The time limit does not count the start of the process and its imports."""
        self._busy, start = True, time.perf_counter()
        error: Exception
        try:
            if self._process is None:
                self._submit(_install, self._function).result()
            start = time.perf_counter()
            return self._submit(_run, item).result(timeout)
        except TimeoutError:
            self._stop(kill=True)
            error = TimeoutError(f"the evaluation passed its time limit of {timeout:g} s")
        except BrokenExecutor as broken:
            self._stop(kill=True)
            code = re.search(r"exit codes of the workers are \{(.*?)\}", str(broken))
            error = WorkerCrashed("the worker's process died" + (f": {code[1]}" if code else ""))
        finally:
            self._busy = False
        return Done(error=error, seconds=time.perf_counter() - start)

    def close(self) -> None:
        """End the process, and any evaluation in it. Another thread may call this."""
        self._closed = True
        self._stop(kill=self._busy)

    def _submit(self, function: Any, parcel: Parcel) -> Future[Any]:
        with self._lock:
            if self._closed:
                raise CancelledError
            if self._process is None:
                self._process = ProcessPoolExecutor(
                    1, initializer=_serve, initargs=(os.getpid(),), env=self._env
                )
            return self._process.submit(function, parcel)

    def _stop(self, *, kill: bool) -> None:
        with self._lock:
            process, self._process = self._process, None
            if process is not None:
                process.shutdown(kill_workers=kill)


def call_with_limit(function: Parcel, item: Parcel, timeout: float) -> Done:
    """What an executor's worker runs if there is a time limit: only a process can be stopped."""
    # Python denies children to a daemon, such as a Dask worker, lest they outlive it. Ours do not.
    if multiprocessing.current_process().daemon:
        multiprocessing.current_process().daemon = False
    with closing(Worker(function)) as worker:
        return worker.run(item, timeout)


def _serve(parent: int) -> None:
    # Ctrl-C reaches the whole process group, and the parent decides what it means.
    signal.signal(signal.SIGINT, lambda *_: None)
    threading.Thread(target=_die_with, args=(parent,), daemon=True).start()


def _die_with(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        parent = psutil.Process(pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_WATCH_SECONDS)
    for child in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            child.kill()
    os._exit(1)


def _install(function: Parcel) -> None:
    global _function
    _function = function
    attempt(lambda parcel: parcel.value, function)  # An error recurs in the call, which reports it.


def _run(item: Parcel) -> Done:
    done = call(_function, item)
    if sys.stdout is not None:
        sys.stdout.flush()  # Or a later kill would lose what this call printed.
    return done
