from dataclasses import replace

import lightgbm
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose

from decursus import InputError
from decursus.cox.concordance import concordance
from decursus.running.jobs import Runner
from decursus.simulate.admissions import planted_stays
from decursus.simulate.weak_columns import fading_stays
from decursus.stay.data.stays import Stays
from decursus.stay.selection.overlooked import overlooked
from decursus.stay.selection.tuned import tune


def stays_of(frame):
    left = frame["left"].to_numpy().astype(bool)
    columns = frame.drop("days", "left")
    return Stays.of(
        columns, frame["days"].to_numpy().astype(float), left, left & False, np.arange(frame.height)
    )


def with_hazard(columns, log_hazard, seed=1):
    days = np.ceil(np.random.default_rng(seed).exponential(10 * np.exp(-log_hazard)))
    return stays_of(pl.DataFrame(columns).with_columns(days=days, left=True))


def choose(stays, **settings):
    return tune(stays, **{"runner": Runner(1), "stability": False, **settings})


@pytest.fixture(scope="module")
def small():
    return stays_of(planted_stays(1200, true=3, null=4, effect=0.35, seed=21))


def test_true_columns_are_chosen_and_null_ones_are_not():
    tuned = choose(stays_of(planted_stays(5000, seed=20)), stability=True)
    true = [name for name in tuned.columns if name.startswith("true")]
    assert len(true) >= 18 and len(tuned.columns) - len(true) <= 2
    assert all((share > 0.8) == name.startswith("true") for name, share in tuned.frequency.items())


def test_a_shuffled_outcome_gives_next_to_nothing():
    stays = stays_of(planted_stays(2000, true=10, null=10, seed=22))
    assert len(choose(replace(stays, columns=stays.columns.reverse())).columns) <= 1


def test_an_interaction_with_no_main_effects_is_found():
    tuned = choose(stays_of(planted_stays(3000, true=2, null=20, effect=0.3, interaction=0.15, seed=23)))
    assert set(tuned.columns) == {"true_00", "true_01", "pair_a", "pair_b"}
    assert ("pair_a", "pair_b") in tuned.model.interactions


def test_so_is_one_between_categories():
    random = np.random.default_rng(5)
    columns = {f"c{number:02}": random.choice(["no", "yes"], 3000) for number in range(25)}
    tuned = choose(with_hazard(columns, 0.6 * (columns["c07"] == columns["c19"])))
    assert set(tuned.columns) == {"c07", "c19"} and tuned.model.interactions == [("c07", "c19")]


def test_a_u_shape_and_unnamed_codes_are_found_but_not_an_often_empty_noise_column():
    random = np.random.default_rng(1)
    x, unit, noise = random.normal(size=3000), random.integers(1, 21, 3000), random.normal(size=3000)
    truth = 0.6 * np.abs(x) + 0.7 * (unit % 2)
    gappy = pl.Series(np.where(random.random(3000) < 0.35, np.nan, noise), nan_to_null=True)
    stays = with_hazard({"x": x, "unit": unit.astype(float), "gappy": gappy}, truth)
    tuned = choose(stays)
    assert set(tuned.columns) == {"x", "unit"}
    expected = tuned.model.predict(stays.columns)["expected_days"].to_numpy()
    assert np.corrcoef(np.log(expected), truth)[0, 1] < -0.95


def test_stand_ins_share_their_bootstrap_frequency():
    random = np.random.default_rng(2)
    hidden = random.normal(size=1500)
    columns = {name: hidden + 0.1 * random.normal(size=1500) for name in "ab"}
    tuned = choose(with_hazard(columns, 0.4 * hidden), max_columns=1, stability=True)
    assert sum(tuned.frequency.values()) == pytest.approx(1)
    assert min(tuned.frequency.values()) > 0


def test_force_and_max_columns(small):
    tuned = choose(small, force=["null_00"], max_columns=3)
    assert tuned.columns[0] == "null_00" and [name[:4] for name in tuned.columns[1:]] == ["true", "true"]
    assert [line["size"] for line in tuned.sizes] == [1, 2, 3]
    with pytest.raises(InputError, match="Did you mean `null_00`"):
        choose(small, force=["nul_00"])


def test_the_order_of_columns_and_the_number_of_cores_change_nothing(small):
    one = choose(small, stability=True)
    other = choose(small.select(small.columns.columns[::-1]), runner=Runner(2), stability=True)
    assert (one.columns, one.sizes, one.frequency) == (other.columns, other.sizes, other.frequency)
    assert_allclose(one.model.predict(small.columns), other.model.predict(small.columns), rtol=1e-9)


def test_a_wide_table_is_screened_without_losing_what_matters():
    stays = stays_of(planted_stays(800, true=2, null=130, effect=0.5, seed=24))
    assert set(choose(stays).columns) == {"true_00", "true_01"}


@pytest.mark.parametrize("rows", [1, 2, 6, 30])
def test_tiny_tables_give_finite_predictions(rows):
    frame = pl.DataFrame({"x": np.arange(rows) < rows / 2, "days": np.arange(rows), "left": True})
    stays = stays_of(frame.cast({"x": pl.Float64}))
    model = choose(stays, force=["x"] * (rows > 1), stability=True).model
    assert np.isfinite(model.predict(stays.columns).to_numpy()).all()


def test_effects_that_reverse_during_the_stay_are_followed():
    random = np.random.default_rng(3)
    surgical = random.random(4000) < 0.5
    days = np.where(surgical, random.normal(6, 1, 4000).clip(1), random.exponential(6, 4000))
    stays = stays_of(pl.DataFrame({"surgical": surgical * 1.0, "days": days, "left": True}))
    medical, surgery = (
        choose(stays, force=["surgical"]).model.predict(pl.DataFrame({"surgical": [0.0, 1]})).rows(named=True)
    )
    assert medical["low_days"] < 1.5 and surgery["low_days"] > 3.5
    assert medical["high_days"] > 11 and surgery["high_days"] < 8


def test_held_out_accuracy_is_near_the_truth():
    random = np.random.default_rng(4)
    ward, age = random.integers(150, size=6000), random.normal(size=6000)
    truth = random.normal(0, 0.5, 150)[ward] - 0.3 * age
    stays = with_hazard({"ward": ward.astype(str), "age": age}, truth)
    test = stays.take(np.arange(4500, 6000))
    expected = choose(stays.take(np.arange(4500))).model.predict(test.columns)["expected_days"].to_numpy()
    assert (
        concordance(test.days, test.ended, expected)
        > concordance(test.days, test.ended, -truth[4500:]) - 0.025
    )


def test_a_column_that_is_constant_or_empty_in_a_fold():
    rows = np.arange(150)
    columns = {"rare": (rows == 3) * 1.0, "gappy": np.where(rows < 2, rows, np.nan), "x": np.sin(rows)}
    assert "x" in choose(with_hazard(columns, columns["x"]), force=["rare", "gappy"]).columns


@pytest.mark.parametrize("noise", [0, 0.1])
def test_columns_that_together_all_but_fix_the_length_are_chosen(noise):
    table = np.random.default_rng(0).normal(size=(400, 8))
    columns = pl.DataFrame(table[:, :7], schema=list("abcwxyz"))
    stays = stays_of(columns.with_columns(days=np.exp(table @ [1, 1, 1, 0, 0, 0, 0, noise]), left=True))
    assert set(choose(stays).columns[:3]) == set("abc")
    assert set(choose(stays, force=["z"], max_columns=4).columns) == set("abcz")


def test_a_cap_below_the_number_of_decisive_columns_admits_no_noise():
    table = np.random.default_rng(0).normal(size=(800, 9))
    days = np.exp(0.4 * (table[:, :6].sum(axis=1) + 0.1 * table[:, 8]))
    stays = stays_of(pl.DataFrame(table[:, :8], schema=list("abcdefyz")).with_columns(days=days, left=True))
    chosen = choose(stays, max_columns=3).columns
    assert len(chosen) == 3 and set(chosen) <= set("abcdef")


@pytest.mark.parametrize("shape", ["fading", "two-phase"])
def test_many_weak_effects_on_the_first_days_are_ranked_better_than_by_trees(shape):
    frame = fading_stays(9000, shape, seed=7)
    died, columns = frame["died"].to_numpy(), frame.drop("days", "died")
    stays = Stays.of(columns, frame["days"].to_numpy(), ~died, died, np.arange(9000))
    training, test = stays.take(np.arange(3000)), stays.take(np.arange(3000, 9000))
    tuned = choose(training)
    expected, _, low, high = tuned.model.predict(test.columns).to_numpy().T
    table = columns.with_columns(pl.col(pl.String).rank("dense")).to_numpy().astype(float)
    settings = {"learning_rate": 0.1, "num_leaves": 4, "num_threads": 1, "verbose": -1}
    trees = lightgbm.train(settings, lightgbm.Dataset(table[:3000], np.log(training.days)), 150)
    ours, theirs = (
        concordance(test.days, test.ended, own) for own in (expected, trees.predict(table[3000:]))
    )
    assert ours > theirs + 0.005
    assert sum(name.startswith("null") for name in tuned.columns) <= 2
    assert expected.mean() == pytest.approx(np.minimum(test.days, tuned.model.horizon).mean(), rel=0.05)
    assert 0.8 < np.mean((low <= test.days) & (test.days <= high)) < 0.9


def test_an_effect_on_the_first_two_days_is_not_carried_into_the_rest_of_the_stay():
    random = np.random.default_rng(6)
    columns = pl.DataFrame(random.normal(size=(5000, 10)))
    quick = random.random(5000) < 1 - np.exp(-0.3 * np.exp(0.3 * columns.sum_horizontal().to_numpy()))
    days = np.where(quick, random.integers(1, 3, 5000), 2 + random.geometric(0.1, 5000))
    model = choose(stays_of(columns.with_columns(days=days, left=True))).model
    curves = model.still_in(model.predictors_of(pl.DataFrame(np.outer([-0.4, 0.4], np.ones(10)))))
    after_2, after_12 = curves[:, np.searchsorted(model.times, [2, 12])].T
    assert_allclose(after_2, np.exp(-0.3 * np.exp([-1.2, 1.2])), atol=0.06)
    assert_allclose(after_12 / after_2, 0.9**10, atol=0.06)


def test_columns_beyond_the_chosen_size_need_more_evidence_the_more_there_are():
    def added(evidence, most=100):
        return overlooked(np.array([50.0, *evidence]), np.arange(len(evidence) + 1) == 0, most).tolist()

    assert added([4, 0, 0]) == [1] and added([4, *[0] * 29]) == []
    assert added([4, 4.5, 9, 4.2, *[0] * 26]) == [3, 2, 4, 1]
    assert added([4, 4.5, 9, 4.2, *[0] * 26], most=3) == [3, 2]


def test_a_patients_repeated_stays_are_no_evidence_for_a_column():
    random = np.random.default_rng(8)
    patients = np.repeat(np.arange(150), 20)
    columns = {f"trait_{number}": random.normal(size=150)[patients] for number in range(12)}
    columns["true"] = random.normal(size=3000)
    stays = with_hazard(columns, 0.5 * columns["true"] + random.normal(0, 0.5, 150)[patients])
    tuned = choose(replace(stays, patients=patients))
    assert tuned.columns[0] == "true" and tuned.added == []
