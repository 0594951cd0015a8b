"""A job of the compiler, which Ctrl-C, a fork or the interpreter's exit may come upon."""

import atexit
import contextlib
import ctypes
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

from vkmlc._library import NOT_READY, OK, JobDesc, JobInfo, library

SIGNAL_INTERVAL_NS = 50_000_000
# A job that takes longer to stop is stuck, in a driver or on a pipe.
TIME_TO_STOP_NS = 2_000_000_000


@dataclass(frozen=True)
class Diagnostic:
    """`node` is empty if no node is concerned."""

    severity: Literal["note", "error"]
    node: str
    cause: str
    way_out: str


class CompileError(RuntimeError):
    """The compiler's own message, with the node, the cause and the way out."""

    diagnostics: Sequence[Diagnostic] = ()


def decode(text: bytes) -> str:
    return text.decode(errors="backslashreplace")


class Job:
    def __init__(self, borrowed: object) -> None:
        self.handle = ctypes.c_void_p()
        self.borrowed = borrowed
        self.is_abandoned = False
        self.closing = threading.Lock()

    def stop(self, timeout_ns: int) -> bool:
        library().vkmlc_job_cancel(self.handle)
        return bool(library().vkmlc_job_wait(self.handle, timeout_ns, None) != NOT_READY)

    def close(self, timeout_ns: int) -> None:
        """One that does not stop in time keeps its place, and so the memory that it reads."""
        with self.closing:
            self.is_abandoned = True
            if self.stop(timeout_ns):
                handle, self.handle = self.handle, ctypes.c_void_p()
                library().vkmlc_job_destroy(handle)
                self.borrowed = None
                jobs.discard(self)


jobs: set[Job] = set()
was_forked_in_job = False


def close_abandoned() -> None:
    for job in list(jobs):
        if job.is_abandoned and not job.closing.locked():
            job.close(0)


def note_fork() -> None:
    global was_forked_in_job
    was_forked_in_job |= bool(jobs)
    jobs.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=close_abandoned, after_in_child=note_fork)


@atexit.register
def stop_daemons_jobs() -> None:
    """They must not outlive the library's globals. The locks stay held, so their threads wait."""
    for job in list(jobs):
        if job.closing.acquire(blocking=False):
            job.stop(TIME_TO_STOP_NS)


def refusal_of(result: JobDesc) -> CompileError:
    error = CompileError(decode(result.log).strip() or "vkmlc: error: out of memory")
    descs = [each.contents for each in result.diagnostics[: result.diagnostic_count]]
    error.diagnostics = [
        Diagnostic("error" if d.severity else "note", *map(decode, (d.node, d.cause, d.way_out)))
        for d in descs
    ]
    return error


@contextlib.contextmanager
def finished(
    info: JobInfo, borrowed: object, progress: Callable[[str], object] | None
) -> Iterator[JobDesc]:
    """Runs a job and lends its result. An exception, from a signal or `progress`, cancels it."""
    if was_forked_in_job:
        raise CompileError(
            "vkmlc: error: this process was forked while its parent was compiling, which may have "
            "left the compiler locked: fork between compiles, or use multiprocessing's "
            '"spawn" method'
        )
    close_abandoned()
    api, job, activity = library(), Job((info, borrowed)), ctypes.c_char_p()
    del borrowed  # or a traceback would keep it
    try:
        jobs.add(job)
        if api.vkmlc_job_start(info, job.handle) != OK:
            raise CompileError(f"vkmlc: error: {decode(api.vkmlc_last_error())}")
        wanted = None if progress is None else activity
        while api.vkmlc_job_wait(job.handle, SIGNAL_INTERVAL_NS, wanted) == NOT_READY:
            if progress is not None and activity.value:
                progress(decode(activity.value))
        result = api.vkmlc_job_describe(job.handle).contents
        if result.status != OK:
            raise refusal_of(result)
        yield result
    finally:
        job.close(TIME_TO_STOP_NS)
