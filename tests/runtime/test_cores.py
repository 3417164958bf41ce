import threading

import pytest

from ktkit.errors import UsageError
from ktkit.runtime import cores
from ktkit.runtime.cores import allowed_cores, map_in_threads
from ktkit.runtime.run import Run
from ktkit.runtime.workers import Workers


def test_every_core_is_the_default(monkeypatch):
    monkeypatch.setattr(cores, "cpu_count", lambda: 6)
    assert [Run().jobs, Run.resolve({"jobs": None}).jobs, Run(jobs=2).jobs] == [6, 6, 2]
    with Run(jobs=2).limit_threads():
        assert Run().jobs == 2
    with pytest.raises(UsageError, match="jobs=0"):
        Run.resolve({"jobs": 0})


def test_a_task_has_its_share_of_the_cores():
    assert list(map_in_threads(lambda _: allowed_cores(), range(3), jobs=4)) == [1, 1, 1]
    assert list(Workers(4).map(lambda _: allowed_cores(), ["alone"])) == [("alone", 4)]


def test_threads_run_side_by_side_and_answer_in_order():
    both = threading.Barrier(2, timeout=30)
    assert list(map_in_threads(lambda number: (both.wait(), number)[1], range(20), jobs=2)) == list(range(20))


def test_a_failed_task_stops_the_rest():
    begun = []

    def fail(number):
        begun.append(number)
        raise ValueError(number)

    with pytest.raises(ValueError, match=r"^0$"):
        list(map_in_threads(fail, range(1000), jobs=2))
    assert len(begun) < 10
