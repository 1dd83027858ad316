import numpy as np
import pytest

from recordio.example.numbering import Numbering


@pytest.mark.parametrize("varying", [(0,), (1,), (0, 1)])
def test_agrees_with_a_dict_as_it_grows(varying):
    random, numbering, known = np.random.default_rng(0), Numbering(), {}
    pool = np.zeros((3000, 2), np.uint64)
    pool[1:, varying] = random.integers(0, 2**64, (2999, len(varying)), np.uint64)
    for size in 0, 1, 1, 5, 0, 300, 2000, 17, 4000:
        digests = pool[random.integers(0, min(3 * size + 1, 3000), size)].view("V16").reshape(-1)
        before = len(known)
        expected = [known.setdefault(digest, len(known)) for digest in digests.tolist()]
        numbers, firsts = numbering.number(digests)
        assert numbers.tolist() == expected
        assert firsts.tolist() == [expected.index(number) for number in range(before, len(known))]
    assert len(numbering) == len(known)
