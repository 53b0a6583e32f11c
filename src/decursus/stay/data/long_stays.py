"""The days of the longest stays, where an export cannot show them: smooth tails fitted to the rest."""

import numpy as np

from decursus.arrays import Floats
from decursus.special import ndtr, ndtri, softmax, xlogy
from decursus.stay.data.stays import Stays

TAIL_SHARE = 0.3  # of stays, the longest, that a tail is fitted to
# Each candidate has a spread of log lengths, and a share of its own lengths that lie in the tail.
_SPREADS, _SHARES = (
    grid.reshape(-1, 1) for grid in np.meshgrid(np.geomspace(0.05, 3, 120), np.geomspace(0.1, 0.6, 11))
)
_BANDS, _FEWEST_ENDED = 20, 100
_NEGLIGIBLE = 0.002  # of admissions
_FARTHEST = 2  # in horizons: the most that a stay which outlasts one is expected to go on


def candidate_tails(multiples: Floats) -> Floats:
    """[candidate, multiple]: of the stays in the tail, the share that outlast each multiple of its start."""
    scaled = np.log(multiples) / _SPREADS
    log_normal, weibull = ndtr(ndtri(_SHARES) - scaled), _SHARES ** np.exp(scaled.clip(max=50))
    return np.vstack([log_normal / _SHARES, weibull / _SHARES]).clip(min=1e-300)


def by_likelihood(log_likelihoods: Floats, candidates: Floats) -> Floats:
    """The candidates' average. Several fit about as well as the best, and differ where no stay was seen."""
    return softmax(log_likelihoods) @ candidates


def days_beyond(stays: Stays, horizon: float) -> float:
    """What the days after `horizon` add to the mean stay.

    It is 0 where most stays that last so long were seen to end, since the horizon then cuts off only a few.
    """
    curve, seen = stays.still_in(), np.mean(stays.ended & (stays.days >= horizon))
    reaching = float(curve.just_before(horizon))
    if reaching - seen <= max(seen, _NEGLIGIBLE):
        return 0.0
    # Edges lie between the days on which stays end, so that whole days are read as the half day on each side.
    times = curve.times[(curve.times > 0) & (curve.times < horizon)]
    between = (times[1:] + times[:-1]) / 2
    between = between[curve.at(between) <= max(TAIL_SHARE, reaching + TAIL_SHARE / 2)]
    if len(between) < 3 or np.count_nonzero(stays.ended & (stays.days > between[0])) < _FEWEST_ENDED:
        return 0.0
    places = np.searchsorted(between, np.geomspace(between[0], between[-1], _BANDS + 1))
    edges = between[np.unique(places.clip(max=len(between) - 1))]

    still_in = curve.at(edges)
    leaving = 1 - still_in[1:] / still_in[:-1]
    at_risk = np.histogram(stays.days[stays.ended], edges)[0] / leaving  # in stays that were really seen
    tails = candidate_tails(edges / edges[0])
    staying = (tails[:, 1:] / tails[:, :-1]).clip(1e-12, 1 - 1e-12)
    fits = (xlogy(leaving, 1 - staying) + xlogy(1 - leaving, staying)) @ at_risk

    days = horizon * np.geomspace(1, 50, 100)
    later = still_in[0] * by_likelihood(fits, candidate_tails(days / edges[0]))
    return float(min(np.trapezoid(later, days), _FARTHEST * horizon * later[0]))
