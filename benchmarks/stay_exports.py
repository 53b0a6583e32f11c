"""Next year's mean stay and the 80% range, from each kind of export of a simulated, steady hospital."""

import argparse
import itertools
import logging
from datetime import timedelta
from typing import get_args

import numpy as np
import polars as pl

import decursus as dc
from decursus.simulate.admissions import FIRST_DAY, exported, steady_hospital
from decursus.study.schema import ExportKind

HOSPITALS = [(4, 24), (4, 365), (36, 216), (36, 365)]  # the mean stay and the period, in days


def next_year(
    kind: ExportKind, mean: int, period: int, whole_days: bool, stays: int, spread: float, seed: int
) -> tuple[float, float, bool]:
    """The predicted mean over the true one, the range's coverage, and whether the kind was recognised."""
    hospital, end = (
        steady_hospital(mean, period, stays, spread, whole_days, seed),
        FIRST_DAY + timedelta(period),
    )
    study = {
        "task": "stay",
        "admissions": {"path": exported(hospital, kind, period), "exclude": []},
        "outcome": {"admitted": "admitted", "discharged": "discharged", "as_of": end.date()},
        "validation": {"test": 0},
    }
    run, later = dc.fit(study, jobs=1), hospital.filter(pl.col("admitted") >= end)
    later = later.gather_every(1 + len(later) // 20_000)
    days = (later["discharged"] - later["admitted"]).dt.total_minutes().to_numpy() / 1440
    expected, low, high = run.predict(admissions=later).select("expected_days", "low_days", "high_days")
    covered = (low.to_numpy() <= days) & (days <= high.to_numpy())
    return expected.to_numpy().mean() / days.mean(), covered.mean(), run.results["export"]["kind"] == kind


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stays", type=int, default=5_000)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--spread", type=float, default=0.6, help="of log lengths, among like patients")
    options = parser.parse_args()
    logging.getLogger("decursus").setLevel(logging.WARNING)
    print("| Export | Error in the mean, % | In the range, exact times, % | Whole days, % | Recognised |")
    print("|---|---|---|---|---|")
    for kind in get_args(ExportKind):
        runs = itertools.product((False, True), HOSPITALS, range(options.seeds))
        found = [
            next_year(kind, *one, whole, options.stays, options.spread, seed) for whole, one, seed in runs
        ]
        ratios, covered, recognised = np.transpose(found)
        errors, (exact, whole_days) = 100 * (ratios - 1), np.split(100 * covered, 2)
        print(
            f"| {kind} | {errors.min():+.1f} to {errors.max():+.1f} | {exact.min():.1f} to {exact.max():.1f} "
            f"| {whole_days.min():.1f} to {whole_days.max():.1f} | {recognised.sum():.0f} of {len(found)} |",
            flush=True,
        )
