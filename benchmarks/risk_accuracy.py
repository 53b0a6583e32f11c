"""The default risk model beside boosted trees, on the same folds of each public data set.

    python benchmarks/risk_accuracy.py [physionet2012 pbcseq tongji-covid physionet2019]

On PhysioNet 2012 the peer is LightGBM with fixed settings on summaries built here without our code.
Elsewhere it is our own `trees`. Defaults were chosen on folds drawn with another seed.
"""

import sys

import lightgbm
import numpy as np
import polars as pl
from public_studies import public_study
from timing import print_table

import decursus as dc
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference
from decursus.evaluation.outcomes import Outcomes

FOLDS = {"physionet2012": 5, "pbcseq": 10, "tongji-covid": 10, "physionet2019": 5}
SEED = 1
PEER = {
    "objective": "binary", "learning_rate": 0.025, "num_leaves": 16, "min_data_in_leaf": 30,
    "feature_fraction": 0.15, "bagging_fraction": 0.8, "bagging_freq": 1, "lambda_l2": 10, "max_bin": 63,
    "verbose": -1, "num_threads": 1,
}  # fmt: skip


def peer_table(cohort):
    series, width = cohort.series_of_records(), len(cohort.variables)
    value, hour = pl.col("value"), pl.col("hour")
    statistics = [
        *(
            getattr(value, name)()
            for name in ("min", "max", "mean", "median", "std", "sum", "count", "first", "last")
        ),
        value.last() - value.first(),
        hour.last(),
        *(value.filter(hour.is_between(*span)).mean() for span in ((0, 24), (24, 48), (40, 48))),
    ]
    records = pl.DataFrame({"series": series, "value": cohort.values, "hour": cohort.times})
    summary = records.group_by("series").agg(each.alias(str(n)) for n, each in enumerate(statistics))
    table = np.full((len(cohort.ids) * width, len(statistics)), np.nan)
    table[summary["series"]] = summary.drop("series").to_numpy()
    return np.column_stack([table.reshape(len(cohort.ids), -1), cohort.baseline])


def peer_risks(study, held_out):
    cohort = dc.Cohort.from_study(study)
    place = {one: number for number, one in enumerate(cohort.ids)}
    table, risks = peer_table(cohort)[[place[one] for one in held_out["id"]]], np.empty(held_out.height)
    labels, folds = held_out["outcome"].to_numpy(), held_out["fold"].to_numpy()
    for fold in np.unique(folds):
        trees = lightgbm.train(PEER, lightgbm.Dataset(table[folds != fold], labels[folds != fold]), 500)
        risks[folds == fold] = trees.predict(table[folds == fold])
    return risks


def rows(name):
    study = public_study(name, validation={"folds": FOLDS[name], "seed": SEED})
    run = dc.fit(study)
    ours = run.predictions
    if name == "physionet2012":
        theirs = peer_risks(study, ours)
    else:
        theirs = dc.fit(study | {"model": {"name": "trees"}}).predictions["risk"].to_numpy()
    labels, patients = ours["outcome"].cast(float).to_numpy(), np.unique(ours["id"], return_inverse=True)[1]
    outcomes = Outcomes.of_labels(labels, patients)
    peer = risk_metrics(outcomes, theirs, SEED, ours["fold"].to_numpy())
    gain = difference(
        statistic(outcomes, ours["risk"].to_numpy()), statistic(outcomes, theirs), patients, SEED
    )
    peer, gain = ({name: one.to_json() for name, one in found.items()} for found in (peer, gain))
    for metric in ("auroc", "auprc"):
        figures = ("{value:.4f} / {fold_mean:.4f}".format(**each[metric]) for each in (run.metrics, peer))
        yield name, metric, *figures, "{value:+.4f} ({low:+.4f} to {high:+.4f})".format(**gain[metric])
    yield (
        name,
        "calibration slope",
        *(f"{each['calibration_slope']['value']:.2f}" for each in (run.metrics, peer)),
        "",
    )
    if first := run.results.get("first_visits"):
        print(f"First visits of {name}: {first}", file=sys.stderr)


if __name__ == "__main__":
    header = ["Data", "Metric", "Default (pooled / fold mean)", "Trees", "Pooled difference (95% interval)"]
    print_table(header, (row for name in sys.argv[1:] or FOLDS for row in rows(name)))
