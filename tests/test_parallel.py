import time

import pytest

from statlr.parallel import gather, sum_over


@pytest.fixture(autouse=True, params=["1", "4"])
def threads(request, monkeypatch):
    monkeypatch.setenv("STATLR_NUM_THREADS", request.param)


def test_results_are_added_in_order_however_they_finish():
    def earlier_is_slower(task):
        time.sleep(0.002 * (8 - task))
        return [task]

    assert sum_over(earlier_is_slower, 8) == list(range(8))
    assert gather(earlier_is_slower, range(8)) == [[task] for task in range(8)]


def test_the_first_error_is_raised_and_later_tasks_are_not_started():
    started = []

    def failing(task):
        started.append(task)
        time.sleep(0.05 * (task == 0))
        raise ValueError(task)

    with pytest.raises(ValueError, match="^0$"):
        sum_over(failing, 100)
    assert len(started) <= 4
