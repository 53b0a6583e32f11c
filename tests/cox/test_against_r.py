"""The answers come from R's survival package, through the scripts in tests/fixtures."""

import numpy as np
import polars as pl
import pytest
from r_answers import ANSWERS, SIMULATED, agrees

from decursus import CoxPH

SUPPORT = ["age", "sex", "dzgroup", "scoma", "meanbp"]


def check_everything(case, frame, *outcome, ties="efron", **parts):
    agrees(CoxPH(ties, robust=False).fit(frame, *outcome, **parts).standard_errors_, case, "se")
    model = CoxPH(ties, robust=True).fit(frame, *outcome, **parts)
    agrees(model.coef_, case, "coef")
    agrees(model.log_likelihood_, case, "log_likelihood", 1e-10)
    agrees(model.standard_errors_, case, "robust_se")
    agrees(model.proportional_hazards()["chisq"], case, "zph")
    agrees(model.baseline_hazard()["cumulative_hazard"][::10], case, "every_tenth_hazard")
    return model


@pytest.fixture(scope="module")
def simulated():
    return SIMULATED.with_columns(event=pl.col("cause") == 1)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_a_simulated_cohort(simulated, ties):
    columns = ["age", "marker", "ward"]
    model = check_everything(f"cox_{ties}", simulated, "days", "event", ties=ties, columns=columns)
    agrees(model.predict_survival(simulated[:2], [5, 10, 30]), f"cox_{ties}", "survival")
    if ties == "efron":
        agrees(model.score(simulated, "days", "event"), "cox_efron", "concordance")


def test_a_simulated_cohort_with_late_entry_strata_weights_and_clusters(simulated):
    parts = {"start": "entry", "strata": "ward", "weights": "weight", "cluster": "patient"}
    check_everything("cox_everything", simulated, "days", "event", columns=["age", "marker"], **parts)


def test_ridge_and_forward_selection_in_a_simulated_cohort(simulated):
    shrunk = CoxPH(ridge=50).fit(simulated, "days", "event", columns=["age", "marker"])
    agrees(shrunk.coef_, "cox_ridge", "coef")
    offered = ["age", "marker", "ward", "weight", "patient"]
    chosen = CoxPH(select="aic").fit(simulated, "days", "event", columns=offered)
    assert chosen.columns_ == ANSWERS["cox_step", "order"]
    agrees([score for _, score in chosen.path_], "cox_step", "score", 1e-7)


@pytest.fixture(scope="module")
def support(public_data):
    pandas = pytest.importorskip("pandas")
    frame = pandas.read_csv(public_data / "support2.csv", nrows=4301).dropna(subset=["meanbp", "scoma"])
    return frame.assign(left=1 - frame["hospdead"], weight=0.5 + frame["num.co"] % 3 / 2)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_categories_and_heavy_ties(support, ties):
    model = check_everything(f"support_{ties}", support, "slos", "left", ties=ties, columns=SUPPORT)
    agrees(model.predict_survival(support[:2], [5, 10, 30]), f"support_{ties}", "survival")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_strata_and_weights(support, ties):
    parts = {"columns": SUPPORT, "strata": "ca", "weights": "weight"}
    check_everything(f"support_strata_weights_{ties}", support, "slos", "left", ties=ties, **parts)


def test_concordance(support):
    model = CoxPH().fit(support, "slos", "left", columns=SUPPORT)
    agrees(model.score(support, "slos", "left"), "support_efron", "concordance")


def test_ridge(support):
    model = CoxPH(ridge=300).fit(support, "slos", "left", columns=["age", "scoma", "meanbp"])
    agrees(model.coef_, "support_ridge", "coef")
    agrees(model.standard_errors_, "support_ridge", "se")


@pytest.mark.filterwarnings("ignore:Left out as redundant")
@pytest.mark.parametrize("criterion", ["aic", "bic"])
def test_forward_selection_takes_the_path_of_step(support, criterion):
    offered = "age sex dzgroup dzclass num.co scoma sps aps surv2m surv6m hday diabetes dementia ca meanbp hrt resp temp sod adlsc".split()  # noqa: E501, SIM905
    model = CoxPH(select=criterion).fit(support.dropna(subset=offered), "slos", "left", columns=offered)
    assert model.columns_ == ANSWERS[f"step_{criterion}", "order"]
    agrees([score for _, score in model.path_], f"step_{criterion}", "score", 1e-8)


@pytest.mark.parametrize(
    ("case", "parts"), [("pbc", {}), ("pbc_strata_weights", {"strata": "trt", "weights": "weight"})]
)
def test_start_and_stop_with_clusters(public_data, case, parts):
    following = pl.col("day").shift(-1).over("id")
    visits = pl.read_csv(public_data / "pbcseq.csv", null_values="NA", infer_schema_length=None).with_columns(
        stop=following.fill_null(pl.col("futime")),
        died=following.is_null() & (pl.col("status") == 2),
        weight=1 + pl.col("id") % 3,
    )
    columns = ["age", "bili", "albumin", "protime"]
    check_everything(case, visits, "stop", "died", start="day", cluster="id", columns=columns, **parts)


def test_thousands_of_ties_and_of_clusters(public_data):
    frame = pl.read_csv(public_data / "diabetes130.csv.gz", infer_schema_length=None).head(20_000)
    frame = frame.with_columns(left=~pl.col("discharge_disposition_id").is_in([11, 19, 20, 21]))
    columns = ["num_medications", "number_inpatient", "insulin"]
    check_everything("diabetes", frame, "time_in_hospital", "left", columns=columns, cluster="patient_nbr")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("place", [60, 201])
def test_one_value_of_9999_among_small_ones(place):
    i = np.arange(1, 202)
    frame = pl.DataFrame({"time": i, "x": np.where(i == place, 9999, np.sin(i * 7) - i / 200)})
    agrees(CoxPH().fit(frame, "time").coef_, f"outlier_{place}", "coef")
