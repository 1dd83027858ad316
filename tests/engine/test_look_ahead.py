import threading
import time

import pytest

from recordio import engine
from recordio.engine import ordered_map, will_hold


@pytest.fixture(autouse=True)
def small_budget(monkeypatch):
    monkeypatch.setattr(engine, "_BYTES_AHEAD", 100)


@pytest.mark.parametrize(("size", "most"), [(100, 1), (40, 3)])
def test_large_items_are_not_read_far_ahead(size, most):
    fetched = []

    def items():
        for number in range(8):
            fetched.append(number)
            yield number, bytes(size)

    for number in ordered_map(lambda item: item[0], items(), threads=8):
        time.sleep(0.005)
        assert len(fetched) <= number + most
    assert number == 7


def test_one_thread_takes_all_very_large_items():
    assert len(set(ordered_map(lambda item: threading.get_ident(), [bytes(100)] * 20, threads=8))) == 1


def test_closing_ends_a_worker_that_waits_for_room():
    before = set(threading.enumerate())
    results = ordered_map(len, [bytes(200)] * 5, threads=3)
    assert next(results) == 200
    results.close()
    assert set(threading.enumerate()) <= before


def test_workers_that_hold_much_take_turns_even_if_they_fail():
    holding = []

    def work(number):
        will_hold(60)
        will_hold(60)
        if number == 7:
            raise ValueError
        holding.append(number)
        time.sleep(0.005)
        return len(holding), holding.pop()

    results = ordered_map(work, range(9), threads=8)
    assert [next(results) for _ in range(7)] == [(1, number) for number in range(7)]
    with pytest.raises(ValueError):
        next(results)


def test_workers_that_hold_little_run_together():
    barrier = threading.Barrier(2, timeout=20)
    assert sorted(ordered_map(lambda _: will_hold(50) or barrier.wait(), range(2), threads=2)) == [0, 1]
