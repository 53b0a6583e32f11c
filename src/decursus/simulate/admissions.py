"""Simulated admissions with known truth, for the demo, tests and scale runs."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl

from decursus.arrays import Array, Floats
from decursus.study.schema import ExportKind

# The truth of `hospital_admissions`.
DRIVERS = ("age", "albumin", "diagnosis", "emergency", "frailty", "lives_alone", "ward")
NOISE = ("blood_group", "height", "insurer", "interpreter", "sex", "sodium")
LEAKS = ("bed_days", "drug_cost", "last_ward_round", "wristband")
STAND_IN = ("frailty", "barthel")
FIRST_DAY, EXPORTED = datetime(2021, 1, 1), datetime(2024, 1, 1)

# Log hazard ratios of discharge alive.
_WARDS = {"Surgery": 0.35, "Cardiology": 0.15, "General medicine": 0.0, "Geriatrics": -0.45}
_DIAGNOSES = {"I21": 0.1, "I50": -0.2, "I63": -0.6, "J18": 0.0, "J44": 0.15, "K35": 0.7, "S72": -0.5}

_STUDY = """\
# Simulated data: how long do patients stay, and why?
task = "stay"
simulated = true

[admissions]
path = "admissions.csv"
id = "admission"
patient = "mrn"
exclude = ["bill_*"]  # not known at admission. The leak checks find four more such columns.

[outcome]
admitted = "admitted"
discharged = "discharged"
as_of = {exported:%Y-%m-%d}
status = "how_left"
died = ["death"]
censored = ["inpatient"]

[selection.compare]
"age, sex and ward" = ["age", "sex", "ward"]

[validation]
subgroups = ["sex", "age"]
"""


def planted_stays(
    stays: int, true: int = 20, null: int = 20, effect: float = 0.15, interaction: float = 0.0, seed: int = 0
) -> pl.DataFrame:
    """Standard normal columns, `days` and `left` (0 for the few that are censored).

    Each `true_*` column has the log hazard ratio `effect`, and each `null_*` none. With `interaction`, that
    is the log hazard ratio of the product of `pair_a` and `pair_b`, which have no effect alone.
    """
    random = np.random.default_rng(seed)
    names = [f"true_{k:02}" for k in range(true)] + [f"null_{k:02}" for k in range(null)]
    names += ["pair_a", "pair_b"] if interaction else []
    values = random.standard_normal((len(names), stays))
    log_hazard = effect * values[:true].sum(axis=0)
    if interaction:
        log_hazard += interaction * values[-1] * values[-2]
    ends, followed = _days_until(log_hazard, 10.0, random), random.exponential(200.0, stays)
    outcome = {"days": np.ceil(np.minimum(ends, followed)), "left": (ends <= followed).astype(np.int8)}
    return pl.DataFrame(dict(zip(names, values, strict=True)) | outcome)


def hospital_admissions(stays: int = 6_000, seed: int = 0) -> pl.DataFrame:
    """A raw export: returning patients, deaths, transfers, running stays, gaps, and columns that leak.

    Albumin matters only below 35, and living alone lengthens the stays of the frail most.
    """
    random = np.random.default_rng(seed)
    known = _known_at_admission(stays, random)
    frailty, age = known["frailty"].to_numpy() - 4.0, (known["age"].to_numpy() - 66) / 15
    low_albumin = (35 - known["albumin"]).clip(0).fill_null(0).to_numpy()
    emergency, alone = ((known[name] == "yes").to_numpy() for name in ("emergency", "lives_alone"))
    discharge = known["ward"].replace_strict(_WARDS) + known["diagnosis"].str.head(3).replace_strict(
        _DIAGNOSES
    )
    log_hazard = discharge.to_numpy() - 0.2 * age - 0.15 * frailty - 0.09 * low_albumin - 0.4 * emergency
    log_hazard -= alone * (0.3 + 0.2 * frailty)

    minutes_to_export = (EXPORTED - FIRST_DAY).total_seconds() / 60
    admitted = np.sort(random.integers(0, int(minutes_to_export), stays))
    ends = {
        "home": _days_until(log_hazard, 4.5, random),
        "death": _days_until(0.5 * age + 0.2 * frailty + 0.12 * low_albumin, 110.0, random),
        "transferred": random.exponential(400.0, stays),
        "inpatient": (minutes_to_export - admitted) / 1440,
    }
    days = np.min(list(ends.values()), axis=0)
    how_left = pl.Series(list(ends)).gather(np.argmin(list(ends.values()), axis=0))

    def moment(minutes: Array) -> pl.Series:
        return pl.Series(np.datetime64(FIRST_DAY, "us") + minutes.astype("timedelta64[m]"))

    gone = how_left != "inpatient"
    return known.with_columns(
        admitted=moment(admitted),
        discharged=pl.when(gone).then(moment(admitted + np.round(days * 1440))),
        how_left=how_left,
        bed_days=pl.Series(np.ceil(days).astype(np.int64)),
        last_ward_round=moment(admitted + np.round(days * 1440 * random.uniform(0.7, 1, stays))),
        drug_cost=pl.Series(np.round(40 * days * random.lognormal(0, 0.15, stays), 2)),
        bill_total=pl.Series(np.round(900 + 650 * days * random.lognormal(0, 0.5, stays), 2)),
        bill_items=pl.Series(random.poisson(3 + 2 * days)),
    )


def steady_hospital(
    mean_days: float, period: int, stays: int, spread: float = 0.6, whole_days: bool = False, seed: int = 0
) -> pl.DataFrame:
    """Every stay of a hospital that never changes, admitted from long before `FIRST_DAY` to a year after a
    `period` of so many days. The period has about `stays` admissions.

    Lengths are log-normal, with the standard deviation `spread` among patients of one age and ward.
    """
    random, first, last = np.random.default_rng(seed), -30 * mean_days, period + 365
    count = round(stays * (last - first) / period)
    starts = np.sort(random.uniform(first, last, count))
    age, is_medical = random.normal(66, 15, count).round(), random.random(count) < 0.5
    days = np.exp(0.02 * age + 0.5 * is_medical + random.normal(0, spread, count))
    ends = starts + days * mean_days / days.mean()

    def moment(days: Floats) -> Array:
        minutes = np.floor(days) * 1440 if whole_days else np.floor(days * 1440)
        return np.datetime64(FIRST_DAY, "us") + minutes.astype("timedelta64[m]")

    ward = np.where(is_medical, "Medicine", "Surgery")
    return pl.DataFrame({"age": age, "ward": ward, "admitted": moment(starts), "discharged": moment(ends)})


def exported(hospital: pl.DataFrame, kind: ExportKind, period: int) -> pl.DataFrame:
    """What such an export of `steady_hospital` would hold, if it were made as the period ends."""
    admitted, discharged, end = pl.col("admitted"), pl.col("discharged"), FIRST_DAY + timedelta(period)
    since = discharged if kind in ("discharged", "in hospital") else admitted
    until = discharged if kind in ("discharged", "admitted and discharged") else admitted
    return hospital.filter(since >= FIRST_DAY, until < end).with_columns(
        pl.when(discharged < end).then(discharged)
    )


def export(folder: Path, seed: int = 0) -> Path:
    """Writes the hospital's admissions and their study into `folder`, and returns the study's path."""
    hospital_admissions(seed=seed).write_csv(folder / "admissions.csv", datetime_format="%Y-%m-%d %H:%M")
    study = folder / "stay.toml"
    study.write_text(_STUDY.format(exported=EXPORTED), encoding="utf-8")
    return study


def _days_until(log_hazard: Floats, scale: float, random: np.random.Generator) -> Floats:
    """Weibull times, whose hazards are proportional."""
    return scale * (random.exponential(size=len(log_hazard)) * np.exp(-log_hazard)) ** (1 / 1.3)


def _known_at_admission(stays: int, random: np.random.Generator) -> pl.DataFrame:
    def pick(levels: list[str], shares: list[float] | None = None) -> pl.Series:
        return pl.Series(levels).gather(random.choice(len(levels), stays, p=shares))

    def with_gaps(values: pl.Series, share: float) -> pl.Series:
        return values.scatter(np.flatnonzero(random.random(stays) < share), None)

    def label(prefix: str, numbers: Array) -> pl.Series:
        return prefix + pl.Series(numbers).cast(pl.String).str.zfill(7)

    patient = random.integers(0, 2 * stays, stays)
    age = np.clip(random.normal(66, 15, 2 * stays), 18, 100).round()[patient]
    female = (random.random(2 * stays) < 0.5)[patient]
    frailty = np.clip(4 + (age - 66) / 20 + random.normal(0, 1.5, stays), 1, 9).round()
    return pl.DataFrame(
        {
            "admission": label("A", np.arange(1, stays + 1)),
            "mrn": label("P", patient),
            "wristband": label("WB-", random.permutation(stays)),
            "hospital": pick(["Simulated General"]),
            "age": age.astype(np.int64),
            "sex": pl.Series(["M", "F"]).gather(female.astype(np.int64)),
            "height": with_gaps(pl.Series(random.normal(176 - 13 * female, 7).round()), 0.35),
            "blood_group": pick(["O", "A", "B", "AB"], [0.45, 0.4, 0.11, 0.04]),
            "insurer": pick(["State", "Mutual", "Private"], [0.6, 0.3, 0.1]),
            "interpreter": with_gaps(pick(["Spanish", "Arabic", "Sign"]), 0.93),
            "lives_alone": pick(["yes", "no"], [0.3, 0.7]),
            "emergency": pick(["yes", "no"], [0.65, 0.35]),
            "ward": pick(list(_WARDS)),
            "diagnosis": pick([f"{code}.{detail}" for code in _DIAGNOSES for detail in (0, 1, 9)]),
            "frailty": frailty.astype(np.int64),
            "barthel": 5 * np.clip(22 - 2 * frailty + random.normal(0, 1.5, stays), 0, 20).astype(np.int64),
            "albumin": with_gaps(pl.Series(random.normal(37, 5, stays).round(1)), 0.15),
            "sodium": with_gaps(pl.Series(random.normal(139, 3.5, stays).round()), 0.08),
        }
    )
