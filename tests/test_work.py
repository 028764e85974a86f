"""Jobs keep their order, their cores and their watcher, wherever they run."""

import threading
import time
from contextvars import ContextVar

import joblib
import pytest

from symptomkit._util.parallel import Cancelled, announce, on_threads, progress, run_jobs, watch


def thread_of(_):
    time.sleep(0.02)
    return threading.get_ident()


@pytest.mark.parametrize("config", [{"n_jobs": 1}, {"n_jobs": 3}, {"backend": "threading", "n_jobs": 2}])
def test_results_come_in_order(config):
    def late_square(n):
        time.sleep(0.002 * (9 - n))
        return n * n

    squares = [n * n for n in range(9)]
    with joblib.parallel_config(**config):
        assert run_jobs(late_square, range(9), "Squares") == on_threads(late_square, range(9)) == squares


def test_one_core_means_one_thread():
    with joblib.parallel_config(n_jobs=1):
        found = run_jobs(thread_of, range(3), ""), on_threads(thread_of, range(3))
    assert {*found[0], *found[1]} == {threading.get_ident()}


def test_a_job_gets_threads_for_its_own_jobs_only_once_they_are_idle():
    both_running, first_ended = threading.Barrier(2), threading.Event()

    def inner_threads():
        return len(
            {*run_jobs(thread_of, range(2), ""), *on_threads(thread_of, range(2))} - {threading.get_ident()}
        )

    def job(is_last):
        both_running.wait(30)
        at_first = inner_threads()
        both_running.wait(30)
        return at_first, is_last and first_ended.wait(30) and inner_threads() >= 2

    with joblib.parallel_config(n_jobs=2), watch(lambda _, done, __: done and first_ended.set()):
        assert run_jobs(job, [False, True], "") == [(0, False), (0, True)]


def test_cancelling_drops_the_jobs_that_have_not_begun():
    begun, released = [], threading.Event()

    def job(n):
        begun.append(n)
        if n:
            released.wait(30)

    def cancel(_, done, __):
        if done:
            raise Cancelled

    with joblib.parallel_config(n_jobs=2), watch(cancel), pytest.raises(Cancelled):
        run_jobs(job, range(50), "")
    released.set()
    time.sleep(0.1)
    assert len(begun) <= 3


def test_cancelling_stops_a_job_midway():
    labels, steps = set(), []

    def job(_):
        for step in range(1000):
            steps.append(step)
            progress("A step", step, 1000)

    def cancel(label, *_):
        labels.add(label)
        if steps:
            raise Cancelled

    with joblib.parallel_config(n_jobs=2), watch(cancel), pytest.raises(Cancelled):
        run_jobs(job, range(2), "Jobs")
    assert set(steps) == {0} and labels == {"Jobs"}


def test_a_job_that_outlasts_a_failure_is_stopped_and_not_heard():
    begun, failed, ended, heard = threading.Event(), threading.Event(), threading.Event(), []

    def job(is_late):
        if not is_late:
            begun.wait(30)
            raise FloatingPointError
        begun.set()
        failed.wait(30)
        with pytest.raises(Cancelled):
            progress("A step", 0, 1)
        ended.set()

    with joblib.parallel_config(n_jobs=2), watch(lambda *_: heard.append(failed.is_set())):
        with pytest.raises(FloatingPointError):
            run_jobs(job, [False, True], "Jobs")
        failed.set()
    assert ended.wait(30) and not any(heard)


def test_an_announcement_from_a_job_reaches_the_watcher_in_its_own_context():
    owner, seen = ContextVar("owner"), []
    owner.set("the workbench")
    with joblib.parallel_config(n_jobs=2), watch(lambda label, *_: seen.append((label, owner.get()))):
        run_jobs(lambda job: job and announce("Compiling", 0, 1), range(2), "Jobs")
    assert seen.count(("Compiling", "the workbench")) == 1
