"""What a formula means, beyond the cases that are held to R."""

import pickle

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from r_answers import WITH_MORE

from decursus import CoxPH, DataWarning, InputError

FRAME = WITH_MORE.select("days", "cause", "age", "marker", "ward", "side")


def fitted(right, frame=FRAME):
    return CoxPH(formula=f"Surv(days, cause == 1) ~ {right}").fit(frame)


def test_the_formula_can_say_all_that_the_arguments_do():
    parts = {"start": "entry", "strata": ["ward", "side"], "cluster": "patient"}
    expected = CoxPH().fit(WITH_MORE, "days", "event", columns=["age", "marker"], **parts)
    frame = WITH_MORE.select(*FRAME.columns, "entry", "patient").to_pandas()
    formula = "Surv(entry, days, cause == 1) ~ . + strata(ward, side) + cluster(patient)"
    model = CoxPH().fit(frame, formula=formula)
    assert model.summary().equals(expected.summary())
    assert model.score(frame) == expected.score(WITH_MORE)
    assert model.score(frame.drop(columns=["days", "cause"]), WITH_MORE["days", "event"]) == model.score(
        frame
    )


def test_terms_are_named_as_they_were_written():
    frame = FRAME.rename({"age": "age (years)", "marker": "marker.1"})
    model = fitted("ns(`age (years)`, 2) + exp(marker.1) * C(ward, Treatment('c'))", frame)
    assert model.terms_[:4] == [
        "ns(`age (years)`, 2)[1]",
        "ns(`age (years)`, 2)[2]",
        "exp(`marker.1`)",
        "C(ward, Treatment('c'))[a]",
    ]
    assert model.terms_[-1] == "exp(`marker.1`):C(ward, Treatment('c'))[b]"
    assert fitted(". - ward - side", frame).columns_ == ["age (years)", "marker.1"]
    assert fitted("1").terms_ == []


@pytest.mark.parametrize(
    "right",
    [
        "C(ward, Treatment(reference='c'))",
        "C(ward, contr.treatment(base='c'))",
        "factor(ward, levels = c('c', 'a', 'b'))",
        "relevel(as.factor(ward), 'c')",
        "I(!(ward != 'a')) + I(ward == 'b' | age %% 1 > 0)",
    ],
)
def test_the_spellings_of_r_and_of_lifelines(right):
    assert_allclose(fitted(right).coef_, fitted("C(ward, ref='c')").coef_)


def test_what_was_learnt_at_fit_survives_other_rows_and_pickling():
    model = fitted("ns(scale(age), 3) + I(center(marker)^2) + C(ward, ref='b') * C(side) + np.sqrt(age)")
    rows = ((FRAME["ward"] == "c") & (FRAME["age"] > 65) & (FRAME["side"] == 1)).to_numpy()
    few = FRAME.filter(rows).drop("days", "cause").with_columns(pl.col("side").cast(float))
    assert_allclose(pickle.loads(pickle.dumps(model)).predict(few), model.predict(FRAME)[rows])


@pytest.mark.parametrize("right", ["ward", "age:ward", "C(ward, ref='b')"])
def test_an_unseen_level_is_refused_except_in_a_score(right):
    model = fitted(right, FRAME.filter(pl.col("ward") != "c"))
    for predict in (model.predict, model.predict_survival, model.survival_curves, model.predict_median):
        with pytest.raises(InputError, match=r"level not seen in training \(`c`\).*first in row 1"):
            predict(FRAME)
    with pytest.warns(DataWarning, match="average effect"):
        assert 0.4 < model.score(FRAME) < 0.7


def test_a_b_spline_warns_beyond_its_range():
    with pytest.warns(DataWarning, match="1 rows are outside"):
        fitted("bs(age, df=4)").predict(pl.DataFrame({"age": [60, 120]}))


@pytest.mark.parametrize(
    ("right", "message"),
    [
        ("agee", "Did you mean `age`"),
        ("age +", "cannot be read"),
        ("ns(age", "cannot be read"),
        ("age ~ marker", "cannot be read"),
        ("log(marker)", r"`log\(marker\)` is empty or infinite"),
        ("log(ward)", "holds text"),
        ("I(ward > 1)", "holds text"),
        ("log(days)", "`days` is the outcome"),
        ("cause", "`cause` is the outcome"),
        ("I(age - age.mean())", "cannot hold"),
        ("I(age - np.mean(age))", "cannot hold"),
        ("lag(age)", "cannot hold"),
        ("offset(age)", "cannot hold"),
        ("print('hello', age)", "cannot hold"),
        ("ns(age, knots=marker)", "only the first argument"),
        ("ns(age)", "give `df` or `knots`"),
        ("ns(side, df=4)", "strictly between 0 and 1"),
        ("bs(age, df=2)", "`df` must be"),
        ("bs(age, dff=4)", "dff"),
        ("poly(side, 2)", "distinct values"),
        ("C(ward, ref='z')", "no row has the level `z`"),
        ("age * strata(ward)", "each stratum"),
        ("strata(age > 60)", "only the names"),
        ("2:age", "uses no column"),
    ],
)
def test_a_bad_formula_is_refused(right, message):
    with pytest.raises(InputError, match=message):
        fitted(right)


@pytest.mark.parametrize(
    ("settings", "given", "message"),
    [
        ({"formula": "days ~ age"}, {}, "Left of `~`"),
        ({"formula": "age"}, {}, "Name the `duration`"),
        ({"formula": "Surv(days) ~ age"}, {"duration": "marker"}, "given twice"),
        ({"formula": "Surv(days) ~ age"}, {"columns": ["age"]}, "not both"),
        ({"formula": "Surv(days) ~ age * ward", "select": "aic"}, {}, "interaction"),
    ],
)
def test_a_formula_at_odds_with_the_call_is_refused(settings, given, message):
    with pytest.raises(InputError, match=message):
        CoxPH(**settings).fit(FRAME, **given)


def test_a_columns_name_is_never_read_as_a_formula():
    frame = FRAME.select("days", pl.col("age").alias("log(marker)"), pl.col("marker").alias("a^b & c"))
    expected = CoxPH().fit(FRAME, "days", columns=["age", "marker"]).coef_
    for formula in (None, "."):
        assert np.allclose(CoxPH().fit(frame, "days", formula=formula).coef_, expected)
    with pytest.raises(InputError, match="Rename it"):
        CoxPH().fit(FRAME.rename({"side": "age` + log(age) + `age"}), "days", formula=".")
