from importlib.util import find_spec

import numpy as np
import pytest
from scipy.special import expit, logit
from sklearn import metrics

from decursus.evaluation import thresholds
from decursus.evaluation.binary import risk_metrics, statistic
from decursus.evaluation.bootstrap import difference
from decursus.evaluation.calibration import calibration_groups, calibration_metrics, recalibration
from decursus.evaluation.outcomes import Outcomes
from decursus.evaluation.proportions import proportion


def known(labels, patients=None):
    return Outcomes.of_labels(labels, np.arange(len(labels)) if patients is None else patients)


def figures_of(labels, risks, patients, seed, folds=None):
    return risk_metrics(known(labels, patients), risks, seed, folds)


def visits(patients, seed, most=8):
    """Repeated visits whose risks and errors are both shared within a patient."""
    random = np.random.default_rng(seed)
    patient = np.repeat(np.arange(patients), random.integers(1, most + 1, patients))
    seen = 1.2 * random.normal(size=patients)[patient] + 0.6 * random.normal(size=len(patient))
    hidden = random.logistic(size=patients)[patient]
    return (seen + hidden > 1.5).astype(float), expit(seen - 1.5), patient


@pytest.mark.parametrize("digits", [1, 12])
@pytest.mark.parametrize("weighted", [False, True])
def test_metrics_match_scikit_learn_with_ties_and_weights(digits, weighted):
    labels, risks, _ = visits(200, 0)
    risks = risks.round(digits)
    weights = np.random.default_rng(1).poisson(1, len(labels)) * 1.0 if weighted else np.ones(len(labels))
    precision, recall, _ = metrics.precision_recall_curve(labels, risks, sample_weight=weights)
    assert statistic(known(labels), risks)(weights) == pytest.approx(
        {
            "auroc": metrics.roc_auc_score(labels, risks, sample_weight=weights),
            "auprc": metrics.average_precision_score(labels, risks, sample_weight=weights),
            "min_se_ppv": np.minimum(precision, recall).max(),
            "brier": metrics.brier_score_loss(labels, risks, sample_weight=weights),
        },
        abs=1e-12,
    )


def test_calibration_matches_statsmodels_with_clustered_errors(need):
    need(find_spec("statsmodels"), "statsmodels")
    import statsmodels.api as sm

    labels, risks, patients = visits(300, 2)
    risks = expit(1.4 * logit(risks) + 0.3)
    clustered = {"cov_type": "cluster", "cov_kwds": {"groups": patients}}
    family = sm.families.Binomial()
    slope = sm.GLM(labels, sm.add_constant(logit(risks)), family).fit(**clustered)
    intercept = sm.GLM(labels, np.ones(len(labels)), family, offset=logit(risks)).fit(**clustered)
    ours = calibration_metrics(known(labels, patients), risks)
    for name, fit in (("calibration_slope", slope), ("calibration_intercept", intercept)):
        assert ours[name].value == pytest.approx(fit.params[-1], abs=1e-8)
        assert [ours[name].low, ours[name].high] == pytest.approx(fit.conf_int()[-1], abs=1e-4)
    assert recalibration(known(labels), logit(risks)) == pytest.approx(slope.params[::-1], abs=1e-8)


def test_net_benefit_matches_dcurves(need):
    need(find_spec("dcurves"), "dcurves")
    import pandas as pd
    from dcurves import dca

    labels, risks, _ = visits(200, 3)
    risks, grid = risks.round(2).clip(0.01, 0.99), np.arange(1, 13) / 20
    theirs = dca(pd.DataFrame({"y": labels, "model": risks}), "y", ["model"], thresholds=grid.tolist())
    for name, given in (("model", risks), ("all", np.ones(len(labels)))):
        expected = theirs[theirs["model"] == name]["net_benefit"].to_numpy()
        assert thresholds.net_benefit(known(labels), given, grid) == pytest.approx(expected, abs=1e-12)


def test_threshold_table_by_hand():
    labels = np.array([1, 0, 1, 0, 0, 1, 0, 0.0])
    risks = np.array([0.9, 0.6, 0.5, 0.5, 0.4, 0.2, 0.1, 0.1])
    patients = np.add.outer(5 * np.arange(9), [0, 0, 1, 1, 2, 3, 4, 4]).ravel()
    table = thresholds.threshold_table(known(np.tile(labels, 9), patients), np.tile(risks, 9))
    assert [line.threshold for line in table] == [0.3, 0.5]  # the others set only nine patients apart
    line = table[1]
    assert (line.alerts_per_100, line.patients_alerted_per_100, line.net_benefit) == (50, 40, 0)
    shares = [getattr(line, name).value for name in ("sensitivity", "specificity", "ppv", "npv")]
    assert shares == pytest.approx([2 / 3, 3 / 5, 1 / 2, 3 / 4])


def test_curves_enclose_their_metrics_at_a_fixed_size():
    labels, risks, _ = visits(3000, 4)
    figures = statistic(known(labels), risks)(np.ones(len(labels)))
    roc, precision = (
        thresholds.roc_curve(known(labels), risks),
        thresholds.precision_curve(known(labels), risks),
    )
    assert np.trapezoid(roc.sensitivity, roc.false_alert_rate) == pytest.approx(figures["auroc"], abs=1e-3)
    assert np.mean(precision.precision) == pytest.approx(figures["auprc"], abs=0.01)
    assert len(roc.sensitivity) <= 100


def test_a_share_of_independent_rows_has_wilsons_interval():
    flags = np.arange(263) < 81  # Newcombe 1998, table II
    expected = {"value": 81 / 263, "low": 0.2553, "high": 0.3662}
    assert proportion(flags, np.arange(263)).to_json() == pytest.approx(expected, abs=1e-4)
    assert proportion(np.tile(flags, 5), np.tile(np.arange(263), 5)).to_json() == pytest.approx(
        expected, abs=1e-4
    )


def test_intervals_cover_the_truth_with_repeated_visits():
    labels, risks, _ = visits(300_000, 0)
    truth = statistic(known(labels), risks)(np.ones(len(labels)))
    truth |= {"calibration_slope": 1, "calibration_intercept": 0}
    held = [
        [found.low <= truth[name] <= found.high for name, found in figures_of(*cohort, 0).items()]
        for cohort in (visits(250, seed) for seed in range(1, 151))
    ]
    # 150 cohorts pin each metric's coverage to about two points; benchmarks/intervals.py does better.
    assert 0.92 <= np.mean(held) <= 0.98
    assert np.mean(held, axis=0).min() >= 0.89


def test_copies_of_a_visit_do_not_narrow_an_interval():
    labels, risks, patients = visits(150, 5, most=1)
    once = figures_of(labels, risks, patients, 0)
    copied = figures_of(*(np.tile(part, 6) for part in (labels, risks, patients)), 0)
    for name in once:
        assert copied[name].to_json() == pytest.approx(once[name].to_json(), abs=1e-6)


def test_row_order_changes_nothing():
    cohort = visits(100, 6)
    order = np.random.default_rng(0).permutation(len(cohort[0]))
    shuffled = figures_of(*(part[order] for part in cohort), 3)
    for name, estimate in figures_of(*cohort, 3).items():
        assert shuffled[name].to_json() == pytest.approx(estimate.to_json(), abs=1e-9)


def test_fold_mean_is_the_mean_of_each_folds_own_figure():
    labels, risks, patients = visits(200, 7)
    folds = patients % 4
    expected = np.mean([metrics.roc_auc_score(labels[folds == k], risks[folds == k]) for k in range(4)])
    assert figures_of(labels, risks, patients, 0, folds)["auroc"].fold_mean == pytest.approx(expected)
    assert "fold_mean" not in figures_of(labels, risks, patients, 0, folds * 0)["auroc"].to_json()


def test_a_paired_difference_sees_what_overlapping_intervals_hide():
    labels, risks, patients = visits(400, 8)
    blurred = expit(logit(risks) + np.random.default_rng(0).normal(0, 0.5, len(risks)))
    gap = difference(statistic(known(labels), risks), statistic(known(labels), blurred), patients, 0)["auroc"]
    better, worse = (figures_of(labels, given, patients, 0)["auroc"] for given in (risks, blurred))
    assert gap.value == pytest.approx(better.value - worse.value)
    assert gap.low > 0 and better.low < worse.high


def test_what_cannot_be_measured_is_none():
    patients, risks = np.arange(40), np.linspace(0.1, 0.9, 40)
    one_class = figures_of(np.zeros(40), risks, patients, 0)
    assert [name for name, estimate in one_class.items() if estimate.value is not None] == ["brier"]
    separated = figures_of((risks > 0.5) * 1.0, risks, patients, 0)
    assert separated["auroc"].value == 1 and separated["calibration_slope"].value is None
    constant = figures_of(patients % 2 * 1.0, np.full(40, 0.3), patients, 0)
    assert constant["auroc"].value == 0.5 and constant["calibration_slope"].value is None
    assert constant["calibration_intercept"].value == pytest.approx(-logit(0.3))


@pytest.mark.parametrize("shift", [-12, 9])
def test_calibration_is_found_for_risks_that_are_far_off(shift):
    labels, risks, patients = visits(200, 9)
    near = calibration_metrics(known(labels, patients), risks)["calibration_intercept"].value
    far = calibration_metrics(known(labels, patients), expit(logit(risks) + shift))[
        "calibration_intercept"
    ].value
    assert far == pytest.approx(near - shift, abs=1e-5)


@pytest.mark.parametrize("size", [9, 25, 64, 500])
def test_calibration_groups_have_ten_patients_and_miss_nobody(size):
    labels, risks, patients = visits(size, 10, most=1)
    sizes = [group.patients for group in calibration_groups(known(labels, patients), risks)]
    assert all(10 <= count <= max(size / 10, 25) for count in sizes)
    assert sum(sizes) == (size if size >= 10 else 0)
