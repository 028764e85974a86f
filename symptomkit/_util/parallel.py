"""Independent jobs, run where joblib is set to, with progress and cancellation for whoever watches."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from contextvars import Context, ContextVar, copy_context
from multiprocessing.pool import ThreadPool
from threading import Event
from typing import TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

Job = TypeVar("Job")
Result = TypeVar("Result")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_job_watcher: ContextVar[Watcher | None] = ContextVar("job_watcher", default=None)
_job_threads: ContextVar[Callable[[], int] | None] = ContextVar("job_threads", default=None)  # its share


class Cancelled(Exception):
    """Raised by a watcher to stop the work that it watches."""


@contextmanager
def watch(watcher: Watcher) -> Iterator[None]:
    """Call `watcher(label, done, total)` as this thread's work goes on. It may raise Cancelled."""
    token = _watcher.set(watcher)
    try:
        yield
    finally:
        _watcher.reset(token)


def progress(label: str, done: int, total: int) -> None:
    """Within a job, the watcher hears of the jobs as a whole instead, and so can cancel this one midway."""
    if watcher := _job_watcher.get() or _watcher.get():
        watcher(label, done, total)


def announce(label: str, done: int, total: int) -> None:
    """Progress that reaches the watcher even from within a job, since every job waits for it."""
    if watcher := _watcher.get():
        watcher(label, done, total)


def run_jobs(function: Callable[[Job], Result], jobs: Iterable[Job], label: str) -> list[Result]:
    """`function` of each job, in order: on every core's thread, unless `joblib.parallel_config` differs.

    A job carries its own seed, so the results do not depend on where it runs. Jobs within a job get the
    threads that are idle, so the last and longest job is not left with one.
    """
    jobs = list(jobs)
    progress(label, 0, len(jobs))
    results = []
    with closing(_outcomes(function, jobs, label)) as outcomes:
        for outcome in outcomes:
            results.append(outcome)
            progress(label, len(results), len(jobs))
    return results


def _outcomes(
    function: Callable[[Job], Result], jobs: list[Job], label: str
) -> Generator[Result, None, None]:
    by_default = type(get_active_backend(prefer="threads")[0]) is not type(get_active_backend()[0])
    if len(jobs) < 2 or _job_threads.get() or by_default:
        yield from _threaded(function, jobs, label)
    else:
        parallel = Parallel(n_jobs=get_active_backend()[1] or -1, return_as="generator")
        yield from parallel(delayed(_run_elsewhere)(function, job) for job in jobs)


def on_threads(function: Callable[[Job], Result], pieces: Sequence[Job]) -> list[Result]:
    """`function` of each piece, for work too brief to send to another process."""
    return list(_threaded(function, pieces, ""))


def _threaded(function: Callable[[Job], Result], jobs: Sequence[Job], label: str) -> Iterator[Result]:
    """joblib's own threads are polled only every 10 ms, which is as long as a batch of climbs takes."""
    if len(jobs) < 2:
        yield from map(function, jobs)
        return
    n_threads, finished, caller = _free_threads(), list[Job](), copy_context()
    outer, ended = _job_watcher.get() or _watcher.get(), Event()

    def tell(*_: object) -> None:
        if ended.is_set():  # another job has failed, and no one waits for this one
            raise Cancelled
        if outer:
            outer(label, len(finished), len(jobs))

    def run(job: Job) -> Result:
        _job_threads.set(lambda: max(n_threads // (len(jobs) - len(finished)), 1))
        _job_watcher.set(tell)
        result = function(job)
        finished.append(job)
        return result

    try:
        with ThreadPool(min(n_threads, len(jobs))) if n_threads > 1 else nullcontext() as pool:
            yield from (pool.imap if pool else map)(lambda job: caller.copy().run(run, job), jobs)
    finally:
        ended.set()


def _free_threads() -> int:
    """1 where jobs go to other processes."""
    if share := _job_threads.get():
        return share()
    backend, n_jobs = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    return backend.effective_n_jobs(n_jobs or -1) if getattr(backend, "uses_threads", False) else 1


def _run_elsewhere(function: Callable[[Job], Result], job: Job) -> Result:
    context = Context()
    context.run(_job_threads.set, lambda: 1)
    return context.run(function, job)
