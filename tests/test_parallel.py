import itertools
import os
import threading

import pytest
from stand_ins import tasks

from bovw_sft.errors import UserError
from bovw_sft.parallel import Workers, thread_map


@pytest.fixture(scope="module")
def workers():
    with Workers(2) as started:
        yield started


def test_results_keep_their_order_and_workers_are_reused(workers):
    results = [*workers.map(tasks.slower_first, range(20)), *workers.map(tasks.slower_first, range(20, 30))]
    assert [square for square, _ in results] == [number**2 for number in range(30)]
    processes = {process for _, process in results}
    assert len(processes) <= 2 and os.getpid() not in processes


def test_an_endless_input_is_read_only_a_little_ahead(workers):
    numbers = itertools.count()
    assert len(list(itertools.islice(workers.map(tasks.slower_first, numbers), 5))) == 5
    assert next(numbers) < 20


def test_workers_use_one_thread(workers):
    assert list(workers.map(tasks.thread_counts, [0])) == [{1}]


def test_an_error_reaches_the_caller_unchanged(workers):
    with pytest.raises(UserError) as caught:
        list(workers.map(tasks.refuse, ["page"]))
    assert str(caught.value) == "page is wrong"


def test_a_dead_worker_is_reported():
    with Workers(2) as workers, pytest.raises(UserError, match="worker process died"):
        list(workers.map(tasks.die, [0]))


def test_one_job_runs_here_and_restores_the_environment():
    before = dict(os.environ)
    with Workers(1) as workers:
        assert list(workers.map(tasks.slower_first, [2])) == [(4, os.getpid())]
    assert dict(os.environ) == before


def test_threads_answer_each_task_before_the_next_arrives():
    answered = threading.Semaphore(0)

    def conversation():
        for number in range(5):
            yield number
            assert answered.acquire(timeout=30)

    results = []
    for result in thread_map(lambda number: -number, conversation(), 3):
        results.append(result)
        answered.release()
    assert results == [0, -1, -2, -3, -4]


def test_threads_keep_order_and_pass_on_the_errors_of_the_input():
    def numbers():
        yield from range(9)
        raise UserError("no more")

    results = []
    with pytest.raises(UserError, match="no more"):
        for square, _ in thread_map(tasks.slower_first, numbers(), 4):
            results.append(square)
    assert results == [number**2 for number in range(9)]


def test_threads_read_only_a_little_ahead():
    numbers = itertools.count()
    assert list(itertools.islice(thread_map(abs, numbers, 2), 3)) == [0, 1, 2]
    assert next(numbers) < 12
