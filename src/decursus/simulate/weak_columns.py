"""A simulated hospital whose many weak columns say most about the first days of a stay."""

from typing import Literal

import numpy as np
import polars as pl

from decursus.arrays import Floats

HazardShape = Literal["fading", "log-normal", "two-phase", "proportional"]
_TRUE, _NULL, _ILLNESSES = 30, 15, 4
_LAST_DAY = 200


def fading_stays(stays: int, shape: HazardShape = "fading", *, seed: int = 0) -> pl.DataFrame:
    """Thirty `true_*` and fifteen `null_*` columns, `days`, and whether the patient `died`.

    The columns are correlated flags, laboratory values with gaps, and categories. Each seed is another
    hospital, with effects of its own. The shapes are:

    - fading: effects on each day's chance of discharge halve every three days;
    - log-normal: the columns stretch the whole stay, whose length is exact, so hazard ratios fade;
    - two-phase: they set the days of treatment, after which some patients wait for a place;
    - proportional: hazard ratios never fade.
    """
    random = np.random.default_rng(seed)
    illnesses = random.normal(size=(_ILLNESSES, stays))
    columns, effects = {}, []
    for number in range(_TRUE + _NULL):
        shared = random.uniform(0, 0.7)
        hidden = shared * illnesses[number % _ILLNESSES] + np.sqrt(1 - shared**2) * random.normal(size=stays)
        column, effect = (_flag, _laboratory, _flag, _laboratory, _category)[number % 5](hidden, random)
        columns[f"true_{number:02}" if number < _TRUE else f"null_{number:02}"] = column
        effects.append((effect - effect.mean()) / effect.std())
    sizes = random.gamma(3, size=_TRUE) * random.choice([1, -1], _TRUE, p=[0.75, 0.25])
    slowness = _standard(sizes @ effects[:_TRUE])
    severity = _standard(slowness + _standard(random.gamma(1, size=10) @ effects[:10]))
    leaving = _days_to_discharge(slowness, shape, random)
    dying = 1500 * (random.exponential(size=stays) * np.exp(-1.2 * severity)) ** (1 / 0.65)
    days = np.minimum(leaving, dying)
    days = days.round(2) if shape == "log-normal" else np.ceil(days)
    return pl.DataFrame(columns | {"days": days, "died": dying < leaving}, nan_to_null=True)


def _days_to_discharge(slowness: Floats, shape: HazardShape, random: np.random.Generator) -> Floats:
    stays = len(slowness)
    if shape == "log-normal":
        return np.exp(1.6 + 0.45 * slowness + 0.6 * random.normal(size=stays))
    if shape == "two-phase":
        waits = (random.random(stays) < 0.25) * random.exponential(12, stays)
        return np.exp(1.2 + 0.45 * slowness + 0.35 * random.normal(size=stays)) + waits
    if shape == "proportional":
        return 7 * (random.exponential(size=stays) * np.exp(0.7 * slowness)) ** (1 / 1.3)
    days = np.full(stays, float(_LAST_DAY))
    for day in range(_LAST_DAY, 0, -1):
        hazard = np.interp(day, [1, 4, 20], [0.04, 0.2, 0.1]) * np.exp(
            -1.4 * 0.5 ** ((day - 1) / 3) * slowness
        )
        days[random.exponential(size=stays) < hazard] = day
    return days - 0.5  # in the course of that day, so that a death on it may come first


def _flag(hidden: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    present = (hidden > random.uniform(0, 2)) * 1.0
    return present, present


def _laboratory(hidden: Floats, random: np.random.Generator) -> tuple[Floats, Floats]:
    """Skewed, with an effect that is straight, starts at a limit, or is U-shaped. A gap has an effect too."""
    effect = (hidden, np.maximum(hidden - 0.3, 0), np.abs(hidden + 0.4))[random.integers(3)]
    gaps = random.random(len(hidden)) < random.choice([0, 0.03, 0.1, 0.4])
    values = np.exp(3 + random.uniform(0.2, 0.9) * hidden).round(1)
    return np.where(gaps, np.nan, values), np.where(gaps, effect.mean() - effect.std(), effect)


def _category(hidden: Floats, random: np.random.Generator) -> tuple[pl.Series, Floats]:
    count = random.integers(3, 13)
    codes = np.searchsorted(np.sort(random.normal(size=count - 1)), hidden)
    return pl.Series(list("ABCDEFGHIJKL")).gather(codes), random.normal(size=count)[codes]


def _standard(values: Floats) -> Floats:
    return (values - values.mean()) / values.std()
