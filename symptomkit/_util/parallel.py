"""Independent jobs, run where joblib is set to, with progress and cancellation for whoever watches."""

from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import Context, ContextVar, copy_context
from multiprocessing.pool import ThreadPool
from typing import TypeVar

from joblib import Parallel, delayed
from joblib.parallel import get_active_backend

Job = TypeVar("Job")
Result = TypeVar("Result")
Watcher = Callable[[str, int, int], None]

_watcher: ContextVar[Watcher | None] = ContextVar("watcher", default=None)
_job_threads: ContextVar[Callable[[], int] | None] = ContextVar("job_threads", default=None)  # its share
_outer_watcher: ContextVar[Watcher | None] = ContextVar("outer_watcher", default=None)  # of a job's caller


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
    if watcher := _watcher.get():
        watcher(label, done, total)


def announce(label: str, done: int, total: int) -> None:
    """Progress that reaches the watcher even from within a job, since every job waits for it."""
    if watcher := _watcher.get() or _outer_watcher.get():
        watcher(label, done, total)


def run_jobs(function: Callable[[Job], Result], jobs: Iterable[Job], label: str) -> list[Result]:
    """`function` of each job, in order: on every core's thread, unless `joblib.parallel_config` differs.

    A job carries its own seed, so the results do not depend on where it runs. Jobs within a job get the
    threads that are idle, so the last and longest job is not left with one.
    """
    jobs = list(jobs)
    progress(label, 0, len(jobs))
    results = []
    with closing(_outcomes(function, jobs)) as outcomes:
        for outcome in outcomes:
            results.append(outcome)
            progress(label, len(results), len(jobs))
    return results


def _outcomes(function: Callable[[Job], Result], jobs: list[Job]) -> Generator[Result, None, None]:
    by_default = type(get_active_backend(prefer="threads")[0]) is not type(get_active_backend()[0])
    if len(jobs) < 2 or _job_threads.get() or by_default:
        yield from _threaded(function, jobs)
    else:
        parallel = Parallel(n_jobs=get_active_backend()[1] or -1, return_as="generator")
        yield from parallel(delayed(_run_job)(function, job) for job in jobs)


def on_threads(function: Callable[[Job], Result], pieces: Sequence[Job]) -> list[Result]:
    """`function` of each piece, for work too brief to send to another process."""
    return list(_threaded(function, pieces))


def _threaded(function: Callable[[Job], Result], jobs: Sequence[Job]) -> Iterator[Result]:
    """joblib's own threads are polled only every 10 ms, which is as long as a batch of climbs takes."""
    if len(jobs) < 2:
        yield from map(function, jobs)
        return
    n_threads, watcher, finished = _free_threads(), _lent_watcher(), list[Job]()

    def run(job: Job) -> Result:
        result = _run_job(function, job, watcher, lambda: max(n_threads // (len(jobs) - len(finished)), 1))
        finished.append(job)
        return result

    if n_threads == 1:
        yield from map(run, jobs)
    else:
        with ThreadPool(min(n_threads, len(jobs))) as pool:
            yield from pool.imap(run, jobs)


def _free_threads() -> int:
    """1 where jobs go to other processes."""
    if share := _job_threads.get():
        return share()
    backend, n_jobs = get_active_backend(prefer="threads")[0], get_active_backend()[1]
    return backend.effective_n_jobs(n_jobs or -1) if getattr(backend, "uses_threads", False) else 1


def _lent_watcher() -> Watcher | None:
    """For jobs on other threads, with the context that it was given in."""
    if (watcher := _watcher.get()) is None:
        return _outer_watcher.get()
    context = copy_context()
    return lambda label, done, total: context.run(watcher, label, done, total)


def _run_job(
    function: Callable[[Job], Result],
    job: Job,
    watcher: Watcher | None = None,
    threads: Callable[[], int] = lambda: 1,
) -> Result:
    context = Context()
    context.run(_outer_watcher.set, watcher)
    context.run(_job_threads.set, threads)
    return context.run(function, job)
