"""A simulated hospital in six tables, shaped and named like those of MIMIC-IV."""

from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np
import polars as pl

from decursus.arrays import Flags, Floats

_OPENED, _ICD10_FROM = np.datetime64("2012-01-01T00:00", "us"), 1_370  # days after opening
_MOST_STAYS = 6
# The codes in ICD-9 and ICD-10, and the share of patients who have each condition.
_CONDITIONS = {
    "heart failure": ("42822", "I5022", 0.25),
    "kidney disease": ("5853", "N183", 0.2),
    "diabetes": ("25000", "E119", 0.3),
    "hypertension": ("4019", "I10", 0.5),
    "anticoagulants": ("V5861", "Z7901", 0.15),
}
_TESTS = {  # label, fluid, unit, usual value
    50912: ("Creatinine", "Blood", "mg/dL", 1.0),
    51006: ("Urea Nitrogen", "Blood", "mg/dL", 18.0),
    50931: ("Glucose", "Blood", "mg/dL", 110.0),
    51478: ("Glucose", "Urine", "mg/dL", 20.0),
}
HEART_FAILURE_STAYS = 1.6  # times as long


@dataclass(frozen=True)
class SeparateTables:
    patients: pl.DataFrame
    admissions: pl.DataFrame
    diagnoses_icd: pl.DataFrame  # coded at discharge; a long stay also gains a pressure ulcer
    transfers: pl.DataFrame
    labevents: pl.DataFrame
    d_labitems: pl.DataFrame

    def export(self, folder: Path) -> Path:
        folder.mkdir(parents=True, exist_ok=True)
        for table in fields(self):
            getattr(self, table.name).write_csv(folder / f"{table.name}.csv", datetime_format="%F %T")
        return folder


def separate_tables(patients: int = 1_000, seed: int = 0) -> SeparateTables:
    """Heart failure lengthens stays and brings patients back. Kidneys fail a day after the urea rises."""
    rng = np.random.default_rng(seed)
    has = {name: rng.random(patients) < share for name, (_, _, share) in _CONDITIONS.items()}
    age = rng.integers(15, 92, patients)
    shape, weak_heart = (patients, _MOST_STAYS), has["heart failure"][:, None]
    urgent = rng.random(shape) < 0.6
    days = rng.gamma(4, 0.9, shape) * np.where(weak_heart, HEART_FAILURE_STAYS, 1) * (1 + 0.3 * urgent) + 0.2
    gaps = np.where(
        rng.random(shape) < 0.15 + 0.4 * weak_heart, 1 + 28 * rng.random(shape), rng.gamma(2, 120, shape)
    )
    came = rng.uniform(0, 2_500, (patients, 1)) + np.cumsum(days + gaps, 1) - days - gaps
    dies = rng.random(shape) < 0.01 + 0.0006 * age[:, None]
    stops = dies | (rng.random(shape) < 0.4)
    patient, nth = np.nonzero(np.cumsum(stops, 1) - stops == 0)
    came, days, dies, urgent = (
        came[patient, nth],
        days[patient, nth],
        dies[patient, nth],
        urgent[patient, nth],
    )
    left, count = came + days, len(patient)
    ids = {"subject_id": 10_000_000 + 37 * patient, "hadm_id": 20_000_000 + 101 * rng.permutation(count)}
    stays = pl.DataFrame(ids)

    last = np.append(np.diff(patient) > 0, True)
    died_on = left[last] + np.where(dies[last], 0, rng.gamma(1, 200, patients) + 1)
    people = stays.filter(last).select(
        "subject_id",
        gender=pl.Series(rng.choice(["F", "M"], patients)),
        anchor_age=pl.Series(age),
        dod=pl.when(pl.Series(dies[last] | (rng.random(patients) < 0.2))).then(_times(died_on).dt.date()),
    )
    admissions = stays.with_columns(
        admittime=_times(came),
        dischtime=_times(left),
        deathtime=pl.when(pl.Series(dies)).then(_times(left)),
        admission_type=pl.Series(np.where(urgent, "URGENT", "ELECTIVE")),
        discharge_location=pl.Series(
            np.where(dies, "DIED", rng.choice(["HOME", "REHAB", ""], count))
        ).replace("", None),
        insurance=pl.Series(rng.choice(["Medicare", "Medicaid", "Other"], count)),
        hospital_expire_flag=pl.Series(dies.astype(int)),
    )
    coded = [
        (old, new, has[name][patient] & (rng.random(count) < 0.9))
        for name, (old, new, _) in _CONDITIONS.items()
    ]
    diagnoses = pl.concat(
        stays.with_columns(
            seq_num=number,
            icd_code=pl.Series(np.where(left < _ICD10_FROM, old, new)),
            icd_version=pl.Series(np.where(left < _ICD10_FROM, 9, 10)),
        ).filter(given)
        for number, (old, new, given) in enumerate([*coded, ("70703", "L89159", days > 7)], 1)
    )
    transfers = pl.concat(
        stays.with_columns(
            careunit=pl.Series(rng.choice(units, count)), intime=_times(start), outtime=_times(end)
        )
        for units, start, end in (
            (["ED", "PACU"], came, came + 0.1),
            (["Medicine", "Surgery"], came + 0.1, left),
        )
    ).with_row_index("transfer_id", 30_000_000)
    labs = _lab_results(stays, came, days, has["kidney disease"][patient], rng)
    items = pl.DataFrame(
        [(item, *test[:2]) for item, test in _TESTS.items()], ["itemid", "label", "fluid"], orient="row"
    )
    return SeparateTables(people, admissions, diagnoses, transfers, labs, items)


def _lab_results(
    stays: pl.DataFrame, came: Floats, days: Floats, weak_kidneys: Flags, rng: np.random.Generator
) -> pl.DataFrame:
    draws = np.ceil(days / 0.75).astype(int)
    stay = np.repeat(np.arange(len(days)), draws)
    day = (np.arange(len(stay)) - (np.cumsum(draws) - draws)[stay]) * 0.75 + 0.02
    injured = np.where(
        rng.random(len(days)) < 0.12 + 0.3 * weak_kidneys, rng.uniform(1, 5, len(days)), np.inf
    )
    rise = {"Creatinine": day - injured[stay], "Urea Nitrogen": day - injured[stay] + 1}
    results = []
    for item, (label, _, unit, usual) in _TESTS.items():
        level = usual * rng.lognormal(0, 0.2, len(days))[stay] * (1 + 1.5 * np.clip(rise.get(label, 0), 0, 1))
        values = pl.Series((level * rng.lognormal(0, 0.06, len(stay))).round(2))
        results.append(
            stays[stay].with_columns(
                itemid=item,
                charttime=_times(came[stay] + day),
                storetime=_times(came[stay] + day + 0.04),
                valuenum=values,
                valueuom=pl.lit(unit),
            )
        )
    return pl.concat(results).with_row_index("labevent_id", 1)


def _times(days: Floats) -> pl.Series:
    return pl.Series(_OPENED + np.rint(days * 1_440).astype("timedelta64[m]"))
