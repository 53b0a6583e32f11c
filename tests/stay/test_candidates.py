import numpy as np
import polars as pl
import pytest

from decursus.running.jobs import Runner
from decursus.simulate.admissions import planted_stays
from decursus.stay.data.stays import Stays
from decursus.stay.selection.candidates import METHODS, find_candidates, salient_samples
from decursus.stay.selection.front import ScoredColumns, elbow_of, front_of, merged
from decursus.stay.selection.relations import changed_pairs, stand_ins


def stays_of(table, died=None):
    days, left = table["days"].to_numpy(), table["left"].to_numpy() == 1
    died = np.zeros(len(days), bool) if died is None else died
    return Stays.of(table.drop("days", "left"), days, left, died, np.arange(len(days)))


def candidates_of(stays, recipe="tuned", targets=()):
    return find_candidates(
        stays, pl.DataFrame({"days": stays.days, **dict(targets)}), recipe, Runner(1), ["id"]
    )


@pytest.fixture(scope="module")
def raw():
    table = planted_stays(1200, true=3, null=5, effect=0.5).select(pl.all().round(1))
    random = np.random.default_rng(1)
    ward, twin = random.integers(5, size=1200), random.normal(size=1200)
    return stays_of(
        table.with_columns(
            id=pl.Series(np.arange(1200.0)),
            sparse=pl.when(pl.col("null_00") > 1.3).then("null_01"),
            when=pl.Series(np.datetime64("2020-01-01", "us") + ward.cumsum().astype("timedelta64[h]")),
            ward=pl.Series(ward.astype(float)),
            ward_name=pl.Series(np.array(list("qzamb"))[ward]),
            twin_a=pl.Series(twin),
            twin_b=pl.Series(twin + random.normal(0, 0.1, 1200)),
        )
    )


def test_salient_samples_set_aside_early_deaths_and_running_stays():
    days = np.arange(1.0, 19)
    table = pl.DataFrame({"x": days, "days": days, "left": ~np.isin(days, (1, 3, 17, 18))})
    stays = stays_of(table, died=np.isin(days, (1, 18)))
    assert [days[rows].tolist() for rows in salient_samples(stays, 4)] == [[2, 4, 5, 6], [15, 16, 17, 18]]
    assert [len(rows) for fraction in (2, 8) for rows in salient_samples(stays, fraction)] == [8, 8, 2, 2]


def test_each_resampling_drops_what_it_should(raw):
    offered = {
        name: set(columns)
        for (name, method), columns in candidates_of(raw).offered.items()
        if method == "both"
    }
    assert offered["Full"] - offered["RS1"] == {"sparse"}
    assert offered["RS1"] - offered["RS2"] == {"id", "when", "ward_name"}
    assert offered["RS2"] - offered["RS3"] >= {"twin_a", "twin_b"}


@pytest.mark.parametrize("recipe", ["tuned", "paper"])
def test_the_lists_follow_from_each_other(raw, recipe):
    found = candidates_of(raw, recipe)
    lists = {key: set(columns) for key, columns in found.lists.items()}
    assert len(lists) == 21
    assert all(columns <= set(found.offered[key]) and "days" not in columns for key, columns in lists.items())
    for name in ("Full", "RS1", "RS2", "RS3"):
        assert lists[name, "both"] == lists[name, "SM1"] | lists[name, "SM2"]
    for method in METHODS:
        voter = "both" if recipe == "paper" else method
        one, two, three, full = (lists[name, voter] for name in ("RS1", "RS2", "RS3", "Full"))
        agreed = one & two | one & three | two & three
        offered = [set(found.offered[name, method]) for name in ("RS4", "RS5", "RS6")]
        assert offered == [agreed & full, agreed - full, agreed]


def test_sm2_finds_the_neighbours_of_each_target(raw):
    assert "null_04" in candidates_of(raw, targets={"other": raw.columns["null_04"] * 2}).lists["Full", "SM2"]
    with_predictor = candidates_of(raw, targets={"twin_a": raw.columns["twin_a"]})
    assert {"twin_a", "twin_b"} <= set(with_predictor.lists["Full", "SM2"])
    assert "twin_a" in with_predictor.offered["RS3", "SM2"]


def test_a_short_list_is_kept_whole():
    found = candidates_of(stays_of(planted_stays(100, true=1, null=2)))
    assert found.lists["RS6", "SM1"] == ["true_00", "null_00", "null_01"]
    assert found.lists["RS5", "SM1"] == []


def test_stand_ins_are_the_clade_mates(raw):
    found = stand_ins(raw.columns, ["twin_a", "ward", "true_00"])
    assert [[name for name, _ in others] for others in found.values()] == [["twin_b"], ["ward_name"], []]


def test_an_interaction_without_main_effects_changes_its_pair():
    (pair,) = changed_pairs(stays_of(planted_stays(3000, true=0, interaction=0.3)))
    assert pair.columns == ("pair_a", "pair_b")
    assert pair.short > 0 > pair.long
    assert (
        sum(len(changed_pairs(stays_of(planted_stays(1000, true=0, seed=seed)))) for seed in range(10)) <= 2
    )


def points(*scores):
    return [
        ScoredColumns(tuple(f"{score}-{k}" for k in range(size)), score, ("test",)) for size, score in scores
    ]


def test_the_front_holds_what_nothing_beats_and_its_elbow_is_nearest_the_ideal():
    front = front_of(
        points((9, 100_000), (1, 100_100), (2, 100_050), (3, 100_010), (3, 100_020), (5, 100_010))
    )
    assert [(point.size, point.score) for point in front] == [
        (1, 100_100),
        (2, 100_050),
        (3, 100_010),
        (9, 100_000),
    ]
    assert elbow_of(front).size == 3


def test_a_tie_for_the_elbow_goes_to_fewer_columns():
    assert elbow_of(front_of(points((4, 10), (2, 20)))).size == 2
    assert elbow_of(points((4, 10))).size == 4


def test_one_set_found_twice_is_one_point():
    assert merged([ScoredColumns(("a", "b"), 1, ("x",)), ScoredColumns(("b", "a"), 1, ("y",))]) == [
        ScoredColumns(("a", "b"), 1, ("x", "y"))
    ]
