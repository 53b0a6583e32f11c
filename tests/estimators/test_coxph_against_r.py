"""Formulas, residuals, tests and curves. The answers are R's, from tests/fixtures/estimators.R."""

import numpy as np
import polars as pl
import pytest
from r_answers import ANSWERS, WITH_MORE, agrees

from decursus import CoxPH, DataWarning, InputError

NEW = pl.DataFrame(
    {"age": [20, 61, 99], "marker": [0.5, -1, 0], "ward": [*"bcb"], "side": [0, 1, 1], "count": [1, 2, 3]}
)
LATE = {"start": "entry", "strata": "side"}
PARTS = {
    "plain": {},
    "counts": {**LATE, "weights": "count"},
    "everything": {**LATE, "weights": "weight", "cluster": "patient"},
    "ridge": {**LATE, "weights": "count"},
}


def fitted(name="plain", ties="efron", formula=None, frame=WITH_MORE):
    formula = formula or ("age + marker" if name == "ridge" else "age + marker + ward")
    parts = LATE if (name, ties) == ("ridge", "efron") else PARTS[name]
    return CoxPH(ties, 50 * (name == "ridge")).fit(frame, "days", "event", formula=formula, **parts)


@pytest.fixture(scope="module", params=[f"{name}_{ties}" for name in PARTS for ties in ("efron", "breslow")])
def case(request):
    return request.param, fitted(*request.param.split("_"))


@pytest.mark.filterwarnings("ignore:.*outside the range")
@pytest.mark.parametrize("name", [name for name, quantity in ANSWERS if quantity == "formula"])
def test_a_formula_as_r_has_it(name):
    model = fitted(formula=" ".join(ANSWERS[name, "formula"]).replace(";", ","))
    agrees(model.coef_, name, "coef")
    agrees(model.standard_errors_, name, "se")
    agrees(model.proportional_hazards()["chisq"], name, "zph")
    agrees(np.diff(model.predict(NEW)), name, "differences")
    assert model.predict(NEW) == pytest.approx([model.predict(NEW[row])[0] for row in range(3)])


@pytest.mark.parametrize("kind", ["martingale", "deviance", "score", "dfbeta", "dfbetas"])
def test_residuals_of_each_row(case, kind):
    agrees(np.asarray(case[1].residuals(kind))[::25].T, case[0], kind, floor=1e-8)


@pytest.mark.parametrize("kind", ["schoenfeld", "scaled_schoenfeld"])
def test_residuals_of_each_event(case, kind):
    found = case[1].residuals(kind)
    agrees(found.drop("row", "time")[::25].to_numpy().T, case[0], kind, floor=1e-8)
    assert WITH_MORE[found["row"]]["days"].to_list() == found["time"].to_list()


def test_curves_with_their_errors(case):
    name, model = case
    times = [0.5, 5, 20.5, 40]
    curves = model.survival_curves(NEW[:2], times)
    for row in (0, 1):
        agrees(curves.filter(row=row).drop("row", "time").to_numpy().T, name, f"curve_{row + 1}")
    assert curves["survival"].to_numpy() == pytest.approx(model.predict_survival(NEW[:2], times).ravel())


def test_concordance_is_within_strata_and_among_those_at_risk(case):
    agrees(case[1].score(WITH_MORE), case[0], "concordance")


@pytest.mark.parametrize("transform", ["km", "rank", "identity", "log"])
@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", ["plain", "counts", "everything"])
def test_proportional_hazards_on_each_time_scale(name, ties, transform):
    agrees(fitted(name, ties).proportional_hazards(transform)["chisq"], f"{name}_{ties}", f"zph_{transform}")


def test_shrinkage_does_not_pass_for_a_change_with_time():
    """R is no guide here: its statistic for a ridge model can be negative."""
    rejected = 0
    for seed in range(100):
        random = np.random.default_rng(seed)
        x = random.normal(size=(300, 1))
        model = CoxPH(ridge=100).fit(x, random.exponential(np.exp(-0.5 * x[:, 0])))
        rejected += model.proportional_hazards()["p"][0] < 0.05
    assert 1 <= rejected <= 10


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("name", ["plain", "counts"])
def test_likelihood_ratios(name, ties):
    model, larger = fitted(name, ties), fitted(name, ties, "ns(age, df=3) + marker * ward")
    agrees(model.likelihood_ratio_test(), f"{name}_{ties}", "against_null")
    agrees(model.likelihood_ratio_test(larger), f"{name}_{ties}", "against_larger")
    assert larger.likelihood_ratio_test(model) == model.likelihood_ratio_test(larger)


@pytest.mark.parametrize("name", ["plain", "counts", "everything"])
def test_wald_tests(name):
    model = fitted(name)
    tests = model.wald_test()
    agrees(tests["chisq"][-1], f"{name}_efron", "wald")
    assert tests["df"].to_list() == [1, 1, 2, 4]
    assert tests["p"][:2].to_numpy() == pytest.approx(model.summary()["p"][:2].to_numpy())


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"frame": WITH_MORE[1:]}, "same rows"),
        ({"frame": WITH_MORE.reverse()}, "same rows"),
        ({"frame": WITH_MORE.with_columns(event=pl.col("cause") == 2)}, "same rows"),
        ({"frame": WITH_MORE.with_columns(pl.col("age").reverse())}, "other rows"),
        ({"ties": "breslow"}, "same rows"),
        ({"name": "counts"}, "same rows"),
        ({"formula": "age + strata(side)"}, "same rows"),
        ({"formula": "log(age)"}, "not nested"),
        ({"formula": "ward + marker + I(2 * age)"}, "same model"),
        ({"name": "ridge"}, "not chi-square"),
        ({"name": "everything"}, "wald_test"),
    ],
)
def test_a_likelihood_ratio_that_would_mislead_is_refused(other, message):
    with pytest.raises(InputError, match=message):
        fitted().likelihood_ratio_test(fitted(**{"formula": "age"} | other))


def test_a_likelihood_ratio_after_selection_warns():
    model = CoxPH(select="aic", formula="Surv(days, event) ~ ns(age, 3) + marker").fit(WITH_MORE)
    assert model.columns_ == ["marker", "ns(age, 3)"]
    with pytest.warns(DataWarning, match="selected on these rows"):
        assert model.likelihood_ratio_test().df == 4


def test_a_row_of_no_weight_has_no_residual_and_changes_no_other():
    frame = WITH_MORE.with_columns(pl.col("count") - 1)
    kept = (frame["count"] > 0).to_numpy()
    whole, part = fitted("counts", frame=frame), fitted("counts", frame=frame.filter(kept))
    for kind in ("martingale", "deviance", "score"):
        found = np.asarray(whole.residuals(kind))
        assert np.isnan(found[~kept]).all()
        np.testing.assert_allclose(found[kept], part.residuals(kind), atol=1e-6)
