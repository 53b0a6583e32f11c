"""Each effect that a report or a patient's page states is checked by changing the data and predicting."""

import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.report.stay.effects import contrasts
from decursus.stay.explain.inseparable import Inseparable

MEAN_DAYS = {"north": 4.0, "south": 6.0, "east": 4.0}


def admissions(rows, seed):
    """Simulated. Only the east gives the procedure `ect`, and it gives no other."""
    random = np.random.default_rng(seed)
    site, age = random.choice(list(MEAN_DAYS), rows, p=[0.5, 0.3, 0.2]), random.normal(60, 12, rows).round()
    procedure = np.where(site == "east", "ect", random.choice(["drugs", "talk"], rows, p=[0.7, 0.3]))
    mean = np.vectorize(MEAN_DAYS.get)(site) * np.exp(0.02 * (age - 60)) * np.where(site == "east", 2, 1)
    return pl.DataFrame({"site": site, "procedure": procedure, "age": age, "days": random.exponential(mean)})


TABLE = admissions(2500, 0)


@pytest.fixture(scope="module")
def run():
    study = {"task": "stay", "admissions": {"path": TABLE, "exclude": []}, "outcome": {"length": "days"}}
    return dc.fit(study | {"selection": {"force": ["site", "procedure", "age"]}}, jobs=1)


def mean_stay(run, table, **values):
    changed = table.with_columns(**{name: pl.lit(value) for name, value in values.items()})
    return run.predict(admissions=changed, accept_shift=list(values))["expected_days"].mean()


def test_the_reports_effects_are_what_predict_gives(run):
    for effect in run.record.effects:
        read = float if effect.kind == "number" else str
        for one in contrasts(effect):
            after, before = (mean_stay(run, TABLE, **{one.column: read(at)}) for at in (one.value, one.usual))
            assert one.days.value == pytest.approx(after - before, rel=0.08, abs=0.02)
            assert one.days.low < one.days.value < one.days.high


def test_the_days_beside_hazard_ratios_are_too(run):
    days = {line.term: line.days for line in run.record.hazard_ratios}
    moved = mean_stay(run, TABLE, site="south") - mean_stay(run, TABLE, site="north")
    assert days["south vs north"] == pytest.approx(moved, rel=0.08)
    older = mean_stay(run, TABLE, age=70.0) - mean_stay(run, TABLE, age=60.0)
    assert days["per 10"] == pytest.approx(older, rel=0.03)
    assert f"{days['per 10']:+.1f} from 60 to 70" in run.report.html and "not a slope" not in run.report.html


def test_a_u_shape_is_given_as_its_fall_and_its_rise():
    random = np.random.default_rng(0)
    sodium = random.normal(139, 6, 3000).round()
    days = random.exponential(4 * np.exp(0.08 * np.abs(sodium - 139)))
    table = pl.DataFrame({"sodium": sodium, "days": days})
    study = {"task": "stay", "admissions": {"path": table, "exclude": []}, "outcome": {"length": "days"}}
    run = dc.fit(study | {"selection": {"force": ["sodium"]}}, jobs=1)
    (line,) = run.record.hazard_ratios
    assert line.days is None and "sodium: per 10 (not a slope" in run.report.html
    fall, rise = line.days_between
    assert fall.high < 0 < rise.low and fall.end == rise.start == pytest.approx(139, abs=2)
    for one in (fall, rise):
        moved = mean_stay(run, table, sodium=one.end) - mean_stay(run, table, sodium=one.start)
        assert one.value == pytest.approx(moved, rel=0.03)
        assert f"from {one.start:g} to {one.end:g}" in run.report.html
    opening = " ".join(run.report.summary.parts["What drives it"])
    assert "Both low and high values of sodium lengthen the stay" in opening
    assert f"{-fall.value:.1f} days longer at {fall.start:g} than at {fall.end:g}" in opening
    assert f"{rise.value:.1f} days longer at {rise.end:g} than at {rise.start:g}" in opening


@pytest.mark.parametrize("side", [-1, 1])
def test_a_hinge_is_given_as_its_largest_move(side):
    random = np.random.default_rng(0)
    weight = random.normal(3300, 600, 5000).round()

    def true_mean(grams):
        return 3 * np.exp(0.0015 * np.clip(side * (grams - 3300) - 800, 0, None))

    table = pl.DataFrame({"weight": weight, "days": random.gamma(3, true_mean(weight) / 3)})
    study = {"task": "stay", "admissions": {"path": table, "exclude": []}, "outcome": {"length": "days"}}
    run = dc.fit(study, jobs=1)
    (line,) = run.record.hazard_ratios
    (move,) = line.days_between
    assert move.value == pytest.approx(true_mean(move.end) - true_mean(move.start), rel=0.3)
    assert side * move.value > 2 and line.days is None and "not a slope: it bends" in run.report.html


def test_columns_that_go_together_are_said_to(run):
    points = {point.label: point for effect in run.record.effects for point in effect.points}
    assert (points["east"].inseparable_from, points["ect"].inseparable_from) == (["procedure"], ["site"])
    assert [label for label, point in points.items() if point.inseparable_from] in (
        ["ect", "east"],
        ["east", "ect"],
    )
    assert "cannot be told apart" in " ".join(run.report.summary.parts["What drives it"])


def test_a_patients_page_says_so_too(run):
    def top(site, procedure):
        one = pl.DataFrame({"site": [site], "procedure": [procedure], "age": [60.0]})
        return run.explain(1, admissions=one).html.partition("</header>")[0]

    assert "cannot be told apart" in top("east", "ect")
    assert "cannot be told apart" not in top("south", "drugs")


def test_a_flag_for_a_filled_column_of_many_rare_values_cannot_be_told_from_it():
    codes = pl.Series("code", [None] * 100 + [f"C{number // 2}" for number in range(100)])
    columns = pl.DataFrame(
        [codes, codes.is_null().cast(str).alias("flag"), pl.Series("id", map(str, range(200)))]
    )
    assert Inseparable(columns, ["flag"]).from_levels("flag", "true", "false") == ["code"]


def test_the_intervals_of_such_columns_allow_that_either_has_the_whole_effect(run):
    points = {point.label: point.against_usual for effect in run.record.effects for point in effect.points}
    with_drugs = TABLE["site"].replace_strict(MEAN_DAYS) * np.exp(0.02 * (TABLE["age"] - 60))
    assert points["ect"].low < with_drugs.mean() < points["ect"].high  # it doubles the stay
    assert points["east"].low < 0 < points["east"].high
    assert points["south"].low > 0


def test_a_patients_effects_are_what_predict_gives(run):
    one = pl.DataFrame({"site": ["south"], "procedure": ["drugs"], "age": [85.0]})
    found = run.explain(1, admissions=one)
    effects = {line["column"]: line for line in found.effects.to_dicts()}
    usual = {"site": "north", "procedure": "drugs", "age": float(effects["age"]["usual"])}
    for name, value in usual.items():
        moved = found.days["expected_days"] - mean_stay(run, one, **{name: value})
        assert effects[name]["days"] == pytest.approx(moved, abs=1e-6)
    assert effects["procedure"]["days"] == 0 and usual["age"] == pytest.approx(60, abs=1)
    assert found.days["typical_days"] == pytest.approx(mean_stay(run, one, **usual))


def test_a_range_that_follow_up_cuts_short_says_at_least_at_the_top():
    table = TABLE.with_columns(state=pl.when(pl.col("days") > 8).then(pl.lit("in")).otherwise(pl.lit("out")))
    table = table.with_columns(pl.col("days").clip(upper_bound=8)).drop("procedure").head(800)
    outcome = {"length": "days", "status": "state", "censored": ["in"]}
    run = dc.fit({"task": "stay", "admissions": {"path": table, "exclude": []}, "outcome": outcome}, jobs=1)
    slow, empty = ({"site": [site], "age": [age]} for site, age in (("east", 80.0), (None, None)))
    assert "“at least”" in run.explain(1, admissions=pl.DataFrame(slow)).html.partition("</header>")[0]
    both = pl.concat([pl.DataFrame(slow), pl.DataFrame(empty)], how="vertical_relaxed")
    assert any("None of the model's columns" in text for text in run.explain(2, admissions=both).warnings)


def test_ribeirao_pretos_effects_are_what_predict_gives(public_data):
    study = tomllib.loads((Path(__file__).parents[2] / "examples/ribeirao-preto.toml").read_text("utf-8"))
    study["admissions"]["path"] = path = public_data / "ribeirao-preto-psychiatry.csv.gz"
    run = dc.fit(study | {"validation": {}}, jobs=1)
    table = pl.read_csv(path, infer_schema=False)
    categories = [effect for effect in run.record.effects if effect.kind == "category"]
    for one in (one for effect in categories if effect.column in table for one in contrasts(effect)):
        values = (None if at == "(missing)" else at for at in (one.value, one.usual))
        after, before = (mean_stay(run, table, **{one.column: at}) for at in values)
        assert one.days.value == pytest.approx(after - before, rel=0.05, abs=0.1)
    assert any(point.inseparable_from for effect in categories for point in effect.points)
    for tenth in run.record.calibration:  # in two of them, the longest stay has no known end
        assert tenth.observed_days == pytest.approx(tenth.predicted_days, rel=0.25)
    age = np.array(next(shape.days for shape in run.record.shapes if shape.column == "IDADE"))
    assert np.count_nonzero(np.diff(np.sign(np.diff(age)))) <= 4  # read as a code, it would turn at every age
