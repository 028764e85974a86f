"""Work off the main thread, with progress, cancel and plain errors."""

import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from html import escape
from threading import RLock

import ipywidgets as w

from symptomkit._util.parallel import Cancelled, watch
from symptomkit.errors import InputError, plain_message
from symptomkit.widgets.controls import button

Job = Callable[[], None]


@dataclass
class _Run:
    """The jobs of one choice, which run in turn on a thread of their own."""

    thread: ThreadPoolExecutor = field(default_factory=lambda: ThreadPoolExecutor(1))
    waiting: int = 0
    stopped: bool = False
    cancelled: bool = False  # by the user


_own_run: ContextVar[_Run] = ContextVar("own_run")


class Runner(w.HBox):
    """A line of status under which jobs run. A job changes widgets only inside `with runner.showing():`."""

    def __init__(self, resume: Job, explain: Callable[[Exception], None], done: str = "Up to date.") -> None:
        """`resume` starts again what was stopped. `explain` shows why a job failed."""
        self._explain, self._done, self._run, self._last_told = explain, done, _Run(), 0.0
        self.lock, self.busy = RLock(), False
        self._bar = w.FloatProgress(max=1, layout={"width": "120px"})
        self._cancel, self._resume = button("Cancel", self.cancel), button("Resume", resume)
        self.status = w.HTML().add_class("sk-status")
        super().__init__([self._cancel, self._resume, self._bar, self.status])
        self.add_class("sk-runner")
        self._say("")

    def start(self, job: Job) -> None:
        """Drop what is under way, and run `job` at once: it does not wait for the old job to notice."""
        with self.lock:
            self._stop()
            self._run = _Run()
            self.then(job)

    def then(self, job: Job) -> None:
        """Run `job` after those under way, unless one of them fails or is cancelled."""
        with self.lock:
            if not self._run.stopped:
                if not self._run.waiting:
                    self._say("Working…", busy=True)
                self._run.waiting += 1
                self._run.thread.submit(self._work, self._run, job)

    def wait(self) -> None:
        """Until every job has ended. A job that calls this does not wait for itself."""
        while self.busy and not _own_run.get(None):
            time.sleep(0.02)
        if self._run.cancelled:
            raise InputError("The work was cancelled. Press Resume, and then run this cell again.")

    def cancel(self) -> None:
        with self.lock:
            self._stop()
            self._run.cancelled = True
            self._say("Cancelled.")

    @contextmanager
    def showing(self) -> Iterator[None]:
        """Ends the job if a newer one has started, so that an old result never overwrites a newer choice."""
        with self.lock:
            if _own_run.get().stopped:
                raise Cancelled
            yield

    def _stop(self) -> None:
        self._run.stopped = True
        self._run.thread.shutdown(wait=False, cancel_futures=True)

    def _work(self, run: _Run, job: Job) -> None:
        _own_run.set(run)
        try:
            with watch(self._tell):
                job()
            with self.showing():
                run.waiting -= 1
                if not run.waiting:
                    self._say(self._done)
        except Exception as error:
            with self.lock:
                if not run.stopped:
                    self._stop()
                    self._explain(error)
                    self._say("Stopped. The message says why." if self._done else "")

    def _tell(self, label: str, done: int, total: int) -> None:
        with self.showing():
            if self.status.value != f"{label}…" or time.monotonic() - self._last_told > 0.2:
                self._last_told = time.monotonic()
                self._say(f"{label}…", busy=True)
                self._bar.value = done / max(total, 1)

    def _say(self, text: str, *, busy: bool = False) -> None:
        self.status.value, self.busy = escape(text), busy
        self._bar.layout.display = self._cancel.layout.display = None if busy else "none"
        self._resume.layout.display = None if self._run.cancelled else "none"
        if not busy:
            self._bar.value = 0


def in_words(error: Exception) -> str:
    if isinstance(error, InputError | OSError):
        return plain_message(error)
    return f"symptomkit could not do this ({type(error).__name__}: {error})."
