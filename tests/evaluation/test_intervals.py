import numpy as np

from decursus.evaluation.bootstrap import intervals
from decursus.evaluation.proportions import proportion


def test_wilsons_interval_for_all_or_none_ends_at_that_share():
    for count in range(1, 400):
        every, none = (proportion(np.full(count, flag), np.arange(count)) for flag in (True, False))
        assert (every.value, every.high, none.value, none.low) == (1, 1, 0, 0)


def test_an_interval_holds_a_value_that_every_resample_falls_short_of():
    found = intervals(lambda drawn: {"distinct": np.count_nonzero(drawn)}, np.arange(100), 0)["distinct"]
    assert found.low < found.value == found.high == 100
