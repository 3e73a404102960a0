"""The two models shed load differently, so only the pattern of the losses is compared."""

import numpy as np

from gridward.cascade.spec import ChainRules
from tests.support import accfm


def test_with_certain_trips_the_same_outages_spread_and_the_same_are_severe():
    (our_percent, our_spread), (their_percent, their_spread) = (
        accfm.ours(accfm.CERTAIN),
        accfm.theirs(),
    )
    assert their_spread.sum() == 18
    np.testing.assert_array_equal(our_spread, their_spread)
    np.testing.assert_array_equal(our_percent > 10, their_percent > 10)


def test_its_severe_outages_are_the_riskier_ones_in_s1():
    our_percent, severe = accfm.ours(ChainRules(), 2000)[0], accfm.theirs()[0] > 10
    assert our_percent[severe].mean() > 2 * our_percent[~severe].mean()
