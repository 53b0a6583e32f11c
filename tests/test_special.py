import numpy as np
import pytest
from scipy import special, stats

from decursus.arrays import mid_ranks
from decursus.special import expit, logit


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("kind", [np.float32, np.float64])
def test_expit_and_logit_agree_with_scipy_to_their_ends(kind):
    log_odds = np.array([-np.inf, -1e4, -30, -1, 0, 0.3, 30, 1e4, np.inf, np.nan], kind)
    chances = np.array([0, 1e-30, 0.01, 0.4, 0.5, 0.999, 1, 2, np.nan], kind)
    tolerance = 8 * np.finfo(kind).eps
    np.testing.assert_allclose(expit(log_odds), special.expit(log_odds), tolerance, strict=True)
    np.testing.assert_allclose(logit(chances), special.logit(chances), tolerance, strict=True)
    assert (expit(0), logit(0.5), logit(1.0)) == (0.5, 0, np.inf)


def test_mid_ranks_agree_with_scipy():
    values = np.random.default_rng(0).integers(0, 20, 100) / 4
    assert mid_ranks(values).tolist() == stats.rankdata(values).tolist()
