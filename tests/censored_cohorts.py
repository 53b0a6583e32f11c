"""Simulated courses whose true five-year risks are known, seen in full or censored in several ways."""

from dataclasses import dataclass

import numpy as np

from decursus.evaluation.censoring import allowing_for
from decursus.evaluation.outcomes import Outcomes
from decursus.follow_up import CENSORED, COMPETING, EVENT, FollowUp

HORIZON = 5.0


@dataclass(frozen=True)
class Courses:
    columns: dict
    rates: np.ndarray  # of the event, a year
    competing_rate: float
    whole: FollowUp  # had nobody been censored
    seen: FollowUp

    def risks(self, horizon=HORIZON):
        either = self.rates + self.competing_rate
        return self.rates / either * (1 - np.exp(-either * horizon))

    def outcomes(self, horizon=HORIZON):
        alike = Outcomes.of(self.seen, horizon, np.arange(len(self.seen)))
        return allowing_for({name: values.copy for name, values in self.columns.items()}, alike)

    def uncensored(self, horizon=HORIZON):
        return Outcomes.of(self.whole, horizon, np.arange(len(self.whole)))


def courses(size, censoring, share=0.4, competing_rate=0.05, seed=0):
    """`share` of the patients are censored before the horizon, in the way that `censoring` names."""
    random = np.random.default_rng(seed)
    age, marker, unrelated = random.normal(size=(3, size))
    site, waiting = random.integers(3, size=size), random.exponential(size=size)
    rates = 0.035 * np.exp(0.7 * age + 0.6 * marker + 0.5 * (site == 2))
    ends = random.exponential(1 / (rates + competing_rate))
    causes = np.where(random.random(size) * (rates + competing_rate) < rates, EVENT, COMPETING)
    lost = {
        "at random": waiting,
        "older sooner": waiting * np.exp(-0.7 * age),
        "older later": waiting * np.exp(0.7 * age),
        "over a certain age": waiting / np.where(age > 0.25, 4, 1),
        "one site sooner": waiting / np.where(site == 2, 3, 1),
        "one site joined late": random.random(size) * np.where(site == 2, 1, 4),
        # Entry is steady up to one export date, and later patients are older.
        "export date": 1 - (np.argsort(np.argsort(age + 2 * random.normal(size=size))) + 0.5) / size,
    }[censoring]
    lost = lost / np.quantile(lost / np.minimum(ends, HORIZON), share)
    start = np.zeros(size)
    return Courses(
        {"age": 60 + 10 * age, "marker": marker, "unrelated": unrelated, "site": site},
        rates,
        competing_rate,
        FollowUp(start, ends, causes),
        FollowUp(start, np.minimum(ends, lost), np.where(lost < ends, CENSORED, causes)),
    )
