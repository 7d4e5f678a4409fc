"""Runs tasks in processes of their own, and tells how each ended."""

import atexit
import gc
import multiprocessing
import signal
import threading
from collections.abc import Callable, Generator, Sequence
from multiprocessing import connection
from typing import Any

from tqdm import tqdm

from adp_core.errors import AdpError
from adp_experiments.workers import stay_with_parent


class ProcessDiedError(AdpError):
    """A task's process ended without an answer."""


def run_in_processes(
    tasks: Sequence[Callable[[], Any]], at_once: int
) -> Generator[tuple[int, Any], None, None]:
    """Start `tasks` in order. As each ends, give its index, and its result or an `AdpError`.

    Closing the generator kills the processes that still run.
    """
    context = multiprocessing.get_context("spawn")
    waiting, running = list(enumerate(tasks)), dict[Any, Any]()
    try:
        while waiting or running:
            while waiting and len(running) < at_once:
                index, task = waiting.pop(0)
                receiver, sender = context.Pipe(duplex=False)
                process = context.Process(target=_attempt, args=(task, sender))
                process.start()
                sender.close()
                running[receiver] = index, process
            ended: list[Any] = connection.wait(running)
            for ready in ended:
                index, process = running.pop(ready)
                try:
                    outcome = ready.recv()
                except EOFError:
                    process.join()
                    outcome = ProcessDiedError(_cause(process.exitcode))
                process.join()
                yield index, outcome
    finally:
        for _, process in running.values():
            process.kill()
            process.join()


def collect_garbage_rarely() -> None:
    """Torch's modules are a million objects. Scanning them adds a second to loading and exit."""
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


def _cause(status: int) -> str:
    signalled = f" ({signal.strsignal(-status)})" if status < 0 else ""
    return f"its process ended with status {status}{signalled}"


def _attempt(task: Callable[[], Any], sender: connection.Connection) -> None:
    stay_with_parent()
    collect_garbage_rarely()
    tqdm.set_lock(threading.RLock())  # Its own would leak a semaphore when we are killed.
    try:
        sender.send(task())
    except (AdpError, OSError) as error:
        sender.send(AdpError(str(error)))
    except Exception as error:
        sender.send(AdpError(repr(error)))
        raise  # This is a fault in the source, so its traceback is wanted.
