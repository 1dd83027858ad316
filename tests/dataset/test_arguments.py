import functools
import operator
import re
import warnings

import numpy as np
import pytest

from recordio import Dataset, UsageError, torch_iterable, torch_map
from support import SAMPLES, write_examples

NUMBERS = Dataset.from_arrays({"x": np.arange(4)})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: NUMBERS.map(3), "map takes a function of (element), not int"),
        (lambda: NUMBERS.filter("x > 1"), "filter takes a function of (element), not str"),
        (lambda: NUMBERS.random_map(3), "random_map takes a function of (element, rng), not int"),
        (lambda: NUMBERS.random_map(lambda record: record), "of (element, rng), and this one is of (record)"),
        (lambda: NUMBERS.map(lambda image, label: image), "of (element), and this one is of (image, label)"),
        (lambda: NUMBERS.shuffle(True), "a buffer of one record, which shuffles nothing"),
        (lambda: Dataset.open(SAMPLES / "images").augment(np.fliplr), "map and random_map take any function"),
        (lambda: Dataset("a.tfrecords"), "use Dataset.open"),
        (lambda: torch_iterable("a.tfrecords", 4), "takes a Dataset, not str"),
        (lambda: torch_map(NUMBERS), "torch_iterable takes a Dataset"),
        (lambda: torch_map("a.tfrecords", transform=3), "transform= takes a function of (record), not int"),
    ],
)
def test_a_wrong_argument_is_refused_at_the_call(call, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        call()


def test_any_callable_that_fits_is_taken():
    decorated = functools.wraps(lambda a, b: a + b)(lambda value: value + 1)
    steps = NUMBERS.map(dict).map(operator.itemgetter("x")).map(int).filter(bool).map(decorated).map(np.negative)
    assert list(steps.map(functools.partial(operator.mul, 2)).map(lambda x, by=1: x + by)) == [-3, -5, -7]


def test_a_filter_that_compares_text_with_a_str_gets_a_warning():
    pets = Dataset.from_records(write_examples("a", [{"name": "cat"}, {"name": "dog"}]))
    with pytest.warns(UserWarning, match="text is bytes"):
        assert not list(pets.filter(lambda record: record["name"] == "dog"))
    with warnings.catch_warnings(action="error"):
        assert len(list(pets.filter(lambda record: record["name"] == b"dog"))) == 1
        assert not list(NUMBERS.filter(lambda record: record["x"] > 9))


def test_that_warning_does_not_wait_for_the_end_of_an_endless_input(monkeypatch):
    monkeypatch.setattr("recordio.dataset.steps.threaded._DROPPED_BEFORE_WARNING", 50)
    pets = Dataset.from_records(write_examples("a", [{"name": "cat"}] * 20)).repeat()
    with warnings.catch_warnings(action="error"), pytest.raises(UserWarning, match="text is bytes"):
        next(iter(pets.filter(lambda record: record["name"] == "cat")))
