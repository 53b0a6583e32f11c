"""How well the tuned recipe predicts held-out stays, and whether it finds planted columns.

    pip install --no-deps --target .peers scikit-survival ecos osqp
    DECURSUS_DATA=... python benchmarks/stay_accuracy.py [public] [capped] [weak] [planted]

The studies are those in examples/, which exclude what is known only later. Every method gets the same
training and test stays, and the same columns after the leak checks.
"""

import argparse
import itertools
import tempfile
import warnings
from pathlib import Path
from typing import get_args

import lightgbm
import numpy as np
import polars as pl
from public_studies import public_study
from timing import print_table, use_peers

from decursus.cox.concordance import concordance
from decursus.encoding.encoding import Encoding
from decursus.running.jobs import Runner
from decursus.simulate.admissions import planted_stays
from decursus.simulate.weak_columns import HazardShape, fading_stays
from decursus.stay.data.preparation import prepare
from decursus.stay.selection.recipes import select
from decursus.study.load import load_study

STUDIES = {"Ribeirão Preto": "ribeirao-preto", "Diabetes-130": "diabetes130", "SUPPORT2": "support2"}
SOUND_SUPPORT_ROWS = 4_301  # the later ones' laboratory values are misaligned
SLOW_TREES = {"learning_rate": 0.03, "num_leaves": 15, "n_estimators": 300}


def fitted(keys, seed):
    """The training stays, the test stays and the default recipe's model."""
    data = prepare(load_study(keys | {"validation": {"seed": seed}}))
    training = data.final
    model = select(training.stays, training.targets, data.study.selection, seed, Runner()).model
    held_out = np.setdiff1d(np.arange(len(data.known)), data.splits.final)
    return training.stays, data.known.take(held_out).select(training.stays.columns.columns), model


def trees(training, test, **settings):
    """LightGBM on log length, from all stays or from the ended ones, whichever tests better."""
    both = pl.concat([training.columns, test.columns])
    text = [place for place, column in enumerate(both) if column.dtype == pl.String]
    matrix = both.with_columns(pl.col(pl.String).rank("dense")).select(
        pl.all().to_physical().cast(pl.Float64)
    )
    matrix, scores = matrix.to_numpy(), []
    for rows in {own.tobytes(): own for own in (training.ended | True, training.ended)}.values():
        model = lightgbm.LGBMRegressor(verbose=-1, n_jobs=1, **settings)
        model.fit(matrix[: len(training)][rows], np.log1p(training.days[rows]), categorical_feature=text)
        scores.append(concordance(test.days, test.ended, model.predict(matrix[len(training) :])))
    return max(scores)


def lasso(training, test, size):
    """scikit-survival's Cox lasso of time to discharge or death, at the least penalty for `size` columns.

    Its own path stops early on tied days, so each penalty is fitted alone.
    """
    from sksurv.linear_model import CoxnetSurvivalAnalysis
    from sksurv.util import Surv

    encoding = Encoding.fit(training.columns, patients=training.patients)
    owners = np.array([part.column for part in encoding.parts for _ in part.labels])
    designs = encoding.design(training.columns), encoding.design(test.columns)
    matrix, tested = (np.column_stack([each.times(unit) for unit in np.eye(each.width)]) for each in designs)
    centre, scale = matrix.mean(axis=0), matrix.std(axis=0)
    outcome = Surv.from_arrays(training.ended, training.days)
    low, high, best = 1e-4, 1.0, np.zeros(len(owners))
    for _ in range(9):
        alpha = np.sqrt(low * high)
        peer = CoxnetSurvivalAnalysis(alphas=[alpha], l1_ratio=1.0).fit((matrix - centre) / scale, outcome)
        if len(set(owners[peer.coef_[:, 0] != 0])) > size:
            low = alpha
        else:
            high, best = alpha, peer.coef_[:, 0]
    return concordance(test.days, test.ended, -tested @ (best / scale))


def interval_score(test, low, high):
    misses = np.maximum(low - test.days, 0) + np.maximum(test.days - high, 0)
    return test.shares() @ (high - low + 10 * misses)


def c_index(model, test):
    return concordance(test.days, test.ended, model.predict(test.columns)["expected_days"].to_numpy())


def figures(model, training, test):
    """Those that every table has: the model's size and C-index, the trees', and its calibration."""
    expected, _, low, high = model.predict(test.columns).to_numpy().T
    return [
        len(model.columns),
        c_index(model, test),
        trees(training, test),
        trees(training, test, **SLOW_TREES),
        np.average(expected, weights=test.admissions) / test.still_in().area(model.horizon),
        100 * test.shares() @ ((low <= test.days) & (test.days <= high)),
        interval_score(test, low, high) / interval_score(test, *training.quantiles([0.1, 0.9])),
    ]


def shown(figures):
    return figures[0], *(f"{c:.4f}" for c in figures[1:4]), *figures[4:7]


def public_splits(seeds, selection):
    """For each table, its name and each seed's training stays, test stays and model."""
    for name, study in STUDIES.items():
        keys = public_study(study, selection=selection)
        path = Path(keys["admissions"]["path"])
        with tempfile.TemporaryDirectory() as folder:
            if study == "support2":
                lines = path.read_text().splitlines(keepends=True)[: SOUND_SUPPORT_ROWS + 1]
                (path := Path(folder) / path.name).write_text("".join(lines))
            keys["admissions"]["path"] = str(path)
            yield name, [fitted(keys, seed) for seed in seeds]


def public(seeds):
    for name, splits in public_splits(seeds, {}):
        yield (
            name,
            *shown(np.mean([figures(model, training, test) for training, test, model in splits], axis=0)),
        )


def capped(seeds):
    for name, splits in public_splits(seeds, {"max_columns": 10}):
        rows = [
            (len(model.columns), c_index(model, test), lasso(training, test, len(model.columns)))
            for training, test, model in splits
        ]
        size, *c_indices = np.mean(rows, axis=0)
        yield name, size, *(f"{c:.4f}" for c in c_indices)


def weak(seeds):
    for shape, stays in itertools.product(get_args(HazardShape), (3_000, 15_000)):
        rows = []
        for seed in seeds:
            frame = fading_stays(stays, shape, seed=seed).cast({"died": pl.Int8})
            outcome = {"length": "days", "status": "died", "died": [1]}
            keys = {"task": "stay", "admissions": {"path": frame, "exclude": []}, "outcome": outcome}
            training, test, model = fitted(keys, seed)
            rows.append(
                [*figures(model, training, test), sum(name.startswith("null") for name in model.columns)]
            )
        means = np.mean(rows, axis=0)
        yield f"{shape}, {stays:,}", *shown(means), means[-1]


def planted(seeds):
    for name, settings, shuffled in (
        ("20 true, 20 null", {}, False),
        ("Outcome shuffled", {}, True),
        ("With a pure interaction of 0.15", {"interaction": 0.15}, False),
    ):
        counts = []
        for seed in seeds:
            frame = planted_stays(5_000, seed=seed, **settings)
            if shuffled:
                frame = frame.with_columns(pl.col("days", "left").shuffle(seed))
            outcome = {"length": "days", "status": "left", "censored": [0]}
            keys = {
                "task": "stay",
                "admissions": {"path": frame.cast({"left": pl.Int8}), "exclude": []},
                "outcome": outcome,
            }
            model = fitted(keys, seed)[2]
            chosen = [sum(column.startswith(kind) for column in model.columns) for kind in ("true", "null")]
            counts.append([*chosen, ("pair_a", "pair_b") in model.interactions])
        true, null, found = np.mean(counts, axis=0)
        yield name, true, null, f"{found * len(seeds):.0f} of {len(seeds)}" if settings else ""


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["public", "capped", "weak", "planted"])
    parser.add_argument("--first-seed", type=int, default=0)
    arguments = parser.parse_args()
    use_peers()
    warnings.simplefilter("ignore")
    seeds = range(arguments.first_seed, arguments.first_seed + 5)
    header = ["Columns", "C-index", "LightGBM", "LightGBM, slow", "Mean ratio", "In range, %", "Score ratio"]
    if "public" in arguments.parts:
        print_table(["Data", *header], public(seeds))
    if "capped" in arguments.parts:
        print_table(["With `max_columns = 10`", "Columns", "C-index", "Cox lasso"], capped(seeds))
    if "weak" in arguments.parts:
        print_table(["Simulated stays", *header, "Null chosen"], weak(seeds[:2]))
    if "planted" in arguments.parts:
        header = ["5,000 simulated stays", "True chosen", "Null chosen", "Interaction found"]
        print_table(header, planted(range(arguments.first_seed, arguments.first_seed + 10)))
