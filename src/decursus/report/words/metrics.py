"""What each metric is called, what it means and how it is written."""

from typing import NamedTuple

from decursus.report.words.numbers import Style, fixed, percent, score, tenths


class Metric(NamedTuple):
    label: str
    meaning: str
    style: Style


METRICS = {
    "auroc": Metric("AUROC", "Ranks patients; 0.5 is chance and 1 is perfect", score),
    "auprc": Metric("AUPRC", "Average precision; chance is the event rate", score),
    "min_se_ppv": Metric("min(Se, P+)", "The best that sensitivity and precision reach together", score),
    "brier": Metric("Brier score", "Squared error of the risks; lower is better", score),
    "calibration_slope": Metric("Calibration slope", "1 is ideal; under 1, risks are too extreme", fixed),
    "calibration_intercept": Metric(
        "Calibration intercept", "0 is ideal; under 0, risks are too high", fixed
    ),
    "sensitivity": Metric("Sensitivity", "The share of predictions with the event that alert", percent),
    "ppv": Metric("PPV", "The share of alerts that are right", percent),
    "observed_over_expected": Metric(
        "Observed over expected", "1 is ideal; over 1, it predicts too little", fixed
    ),
    "c_index": Metric("C-index", "Ranks stays by length; 0.5 is chance and 1 is perfect", score),
    "mae_days": Metric("Mean error, days", "Between predicted and real length", fixed),
    "coverage": Metric("Within the 80% range", "80% or a little more is ideal", percent),
    "below_range": Metric("Shorter than the range", "At most 10% is ideal", percent),
    "above_range": Metric("Longer than the range", "At most 10% is ideal", percent),
    "range_days": Metric("Width of the range, days", "Narrower is more useful", tenths),
    "interval_score": Metric(
        "Interval score, days", "Width plus a penalty for misses; lower is better", tenths
    ),
}
