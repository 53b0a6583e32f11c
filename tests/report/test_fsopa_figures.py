"""The FS-OPA paper's tables and figures."""

import re
from types import SimpleNamespace

import polars as pl
import pytest

import decursus as dc
from decursus.report.stay.lists import dominance, kept_by
from decursus.simulate.admissions import planted_stays
from decursus.stay.selection.results import CandidateList


@pytest.fixture(scope="module")
def run():
    table = planted_stays(600, true=3, null=7, effect=0.5).filter(pl.col("left") == 1).drop("left")
    study = {
        "task": "stay",
        "admissions": {"path": table.select(pl.all().round(2)), "exclude": []},
        "outcome": {"length": "days"},
        "selection": {"recipe": "paper"},
    }
    return dc.fit(study, jobs=1)


def line(resampling, columns, model, aic=1.0, method="both"):
    return CandidateList(
        resampling=resampling, method=method, offered=52, columns=list(columns), model=list(model), aic=aic
    )


def test_the_paper_recipe_sizes_the_front_by_lists_and_chooses_its_elbow(run):
    results = run.results
    sizes = {f"{one['resampling']} {one['method']}": len(one["columns"]) for one in results["lists"]}
    assert all(point["size"] == sizes[origin] for point in results["front"] for origin in point["origins"])
    assert any(point["size"] > len(point["columns"]) for point in results["front"])
    (chosen,) = [point for point in results["front"] if point["chosen"]]
    assert chosen["elbow"] and chosen["columns"] == results["selected"]
    assert "Columns in the list" in str(run.report.charts["front"].spec)


def test_the_trees_mark_what_sm2_kept(run):
    (sm2,) = [one for one in run.results["lists"] if (one["resampling"], one["method"]) == ("Full", "SM2")]
    drawn = "".join(str(run.report.charts[f"phylograms_{part}"].spec) for part in (2, 4, 8))
    assert set(re.findall(r"'(\w+) \*?†'", drawn)) == set(sm2["columns"]) != set()
    assert "The columns that SM2 kept" in run.report.html


def test_a_methods_table_tells_kept_from_chosen():
    lists = [
        line("Full", "abc", "b", method="SM1"),
        line("Full", "z", "z"),
        line("RS1", "bc", "", method="SM1"),
    ]
    assert list(kept_by(lists, "SM1").items()) == [("b", ["●", "○"]), ("c", ["○", "○"]), ("a", ["○", ""])]


def test_the_papers_own_lists_leave_rs5_and_rs6_unbeaten():
    """The sizes, and the AIC of Full, RS5 and RS6, are the paper's. RS4's is made up."""
    figures = {"Full": (52, 106868.6), "RS4": (11, 70000), "RS5": (6, 69020.64), "RS6": (15, 68010.27)}
    lists = [line(name, map(str, range(size)), "0", aic) for name, (size, aic) in figures.items()]
    ((_, chart),) = dominance(SimpleNamespace(lists=[*lists, line("RS3", "", "", 2e5)], criterion="aic"))
    assert chart.caption.endswith("Unbeaten: RS5, RS6.")
    rows = chart.spec["data"]["values"]
    assert [row["size"] for row in rows] == [52, 11, 6, 15]
    assert [row["share"] for row in rows] == pytest.approx([1, 0.6550, 0.6458, 0.6364], abs=1e-4)
