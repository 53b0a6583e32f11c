"""How often 95% intervals hold the truth with repeated visits or censoring, and how long they take.

python benchmarks/intervals.py [cohorts]
"""

import sys
from pathlib import Path

from timing import best_of, one_thread, print_table

one_thread()
sys.path.append(str(Path(__file__).resolve().parents[1] / "tests"))

import numpy as np  # noqa: E402
from censored_cohorts import courses  # noqa: E402
from scipy.special import expit  # noqa: E402
from sklearn.metrics import average_precision_score, brier_score_loss, roc_auc_score  # noqa: E402

from decursus.evaluation.binary import risk_metrics, statistic  # noqa: E402
from decursus.evaluation.bootstrap import resamples_for  # noqa: E402
from decursus.evaluation.calibration import calibration_metrics  # noqa: E402
from decursus.evaluation.outcomes import Outcomes  # noqa: E402
from decursus.evaluation.proportions import proportion  # noqa: E402


def visits(patients, seed):
    """One to twelve visits each. The model sees part of a patient's lasting frailty, so errors repeat."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), random.integers(1, 13, patients))
    seen = 1.2 * random.normal(size=patients)[patient] + 0.6 * random.normal(size=len(patient))
    hidden = random.logistic(size=patients)[patient] + 0.5 * random.normal(size=len(patient))
    return (seen + hidden > 2).astype(float), expit(seen - 2), patient


def sensitivity(labels, risks, patients):
    return {"sensitivity at 20%": proportion(risks[labels == 1] >= 0.2, patients[labels == 1])}


def coverage(cohorts):
    labels, risks, patients = visits(1_000_000, seed=0)
    outcomes = Outcomes.of_labels(labels, patients)
    truth = statistic(outcomes, risks)(np.ones(len(labels)))
    closed_form = calibration_metrics(outcomes, risks) | sensitivity(labels, risks, patients)
    truth |= {name: estimate.value for name, estimate in closed_form.items()}
    settings = {"300 patients": (300, True), "1,000 patients": (1000, True), "300, by visit": (300, False)}
    held = {name: dict.fromkeys(settings, 0) for name in truth}
    for setting, (size, by_patient) in settings.items():
        for seed in range(1, cohorts + 1):
            labels, risks, patients = visits(size, seed)
            units = patients if by_patient else np.arange(len(labels))
            estimates = risk_metrics(Outcomes.of_labels(labels, units), risks, seed) | sensitivity(
                labels, risks, units
            )
            for name, estimate in estimates.items():
                held[name][setting] += estimate.low <= truth[name] <= estimate.high
    rows = [[name, *(f"{hits / cohorts:.1%}" for hits in row.values())] for name, row in held.items()]
    print_table([f"Coverage in {cohorts} cohorts", *settings], rows)


def censored_coverage(cohorts):
    """The true risks of 1,000 patients are scored. The truth is their score where nobody is censored."""
    large = courses(1_000_000, "at random")
    truth = statistic(large.uncensored(), large.risks())(np.ones(1_000_000))
    truth |= {"calibration_slope": 1, "calibration_intercept": 0, "observed risk": large.risks().mean()}
    settings = [
        ("at random", 0.1),
        ("at random", 0.65),
        ("older sooner", 0.4),
        ("older sooner", 0.65),
        ("export date", 0.4),
    ]
    held = {name: dict.fromkeys(settings, 0) for name in truth}
    for setting in settings:
        for seed in range(1, cohorts + 1):
            cohort = courses(1000, *setting, seed=seed)
            outcomes = cohort.outcomes()[0]
            estimates = risk_metrics(outcomes, cohort.risks(), seed) | {"observed risk": outcomes.risk}
            for name, estimate in estimates.items():
                held[name][setting] += (
                    estimate.low is not None and estimate.low <= truth[name] <= estimate.high
                )
    rows = [[name, *(f"{hits / cohorts:.1%}" for hits in row.values())] for name, row in held.items()]
    print_table([f"Coverage in {cohorts} cohorts", *(f"{share:.0%}, {way}" for way, share in settings)], rows)


def speed():
    labels, risks, patients = visits(1250, seed=1)
    tried = 20

    def peer():
        for seed in range(tried):
            weights = np.bincount(np.random.default_rng(seed).integers(1250, size=1250), minlength=1250)
            for metric in (roc_auc_score, average_precision_score, brier_score_loss):
                metric(labels, risks, sample_weight=weights[patients])

    ours = best_of(lambda: risk_metrics(Outcomes.of_labels(labels, patients), risks, 0))
    theirs = best_of(peer, repeats=3) * resamples_for(len(labels)) / tried
    header = ["Rows", "Resamples", "decursus, s", f"scikit-learn (scaled from {tried}), s", "Ratio"]
    row = [len(labels), resamples_for(len(labels)), f"{ours:.3f}", f"{theirs:.1f}", f"{theirs / ours:.0f}"]
    print_table(header, [row])


if __name__ == "__main__":
    speed()
    cohorts = int(sys.argv[1]) if len(sys.argv) > 1 else 1000
    coverage(cohorts)
    censored_coverage(cohorts // 2)
