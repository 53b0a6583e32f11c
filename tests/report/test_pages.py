import copy
import json
import re
from xml.etree import ElementTree

import pytest
from awkward import NAME, RARE
from markupsafe import escape

import decursus as dc
from decursus.report.words import numbers
from decursus.tasks.catalogue import task_named

REPORTS = [f"{task} {kind}" for task in ("risk", "stay") for kind in ("report", "validation")]


def visible(html):
    return re.sub(r"<script.*?</script>|<style>.*?</style>", "", html, flags=re.S)


def report_of(results):
    task = task_named(results["task"])
    return task.report(task.results(results))


def answer(results):
    return " ".join(str(report_of(results)).split())


@pytest.mark.parametrize("name", REPORTS)
def test_a_report_can_be_shared(pages, name):
    report = pages[name]
    for text in (report.html, json.dumps(report.results, allow_nan=False)):
        assert not re.search(r"\b(?:[SPA]|WB-)\d{7}\b", text, flags=re.I)
        assert RARE not in text
    assert "default-src 'none'" in report.html
    text = visible(report.html)
    assert "Simulated data" in text and "Mapped to TRIPOD+AI" in text
    assert not re.search(r"\b(?:compliant|None|nan)\b(?! (?:was|were))", text)
    assert set(re.findall(r'href="#(.+?)"', text)) <= set(re.findall(r'id="(.+?)"', text))


@pytest.mark.parametrize("name", REPORTS)
def test_results_json_alone_gives_the_same_page(pages, name):
    saved = json.loads(json.dumps(pages[name].results))
    assert report_of(saved).html == pages[name].html
    assert saved == pages[name].results


def test_each_report_has_its_charts(pages):
    assert set(pages["risk report"].charts) >= {
        *("roc", "precision_recall", "calibration", "decision", "subgroups", "importance", "look_back"),
        *("shapes", "attention", "learning_loss", "learning_validation"),
    }
    assert set(pages["stay report"].charts) - {"dominance"} == {
        *(
            "discharge_curves",
            "calibration",
            "subgroups",
            "days",
            "hazard_ratios",
            "shapes",
            "front",
            "sizes",
        ),
        *("sm1_sm2", "frequencies", "phylograms_2", "phylograms_4", "phylograms_8"),
        *("months_ranking", "months_calibration"),
    }


@pytest.mark.parametrize("name", ["risk report", "risk validation"])
def test_the_methods_name_every_part_of_the_blend(pages, name):
    assert set(pages[name].results["training"]["weights"]) == {"network", "trees", "logistic"}
    assert "predictions of gradient-boosted trees and logistic regression" in pages[name].html


def test_a_phylogram_keeps_each_clade_together(runs):
    tree = next(tree for tree in runs["stay"].results["phylograms"] if tree["name"] == "B4C")
    leaves = [leaf for leaf in runs["stay"].charts["phylograms_4"].spec["data"]["values"] if not leaf["side"]]
    clade = dict(zip(tree["leaves"], tree["clades"], strict=True))
    from_the_top = [clade[leaf["name"]] for leaf in sorted(leaves, key=lambda leaf: leaf["y"])]
    assert from_the_top == sorted(tree["clades"])
    assert len({leaf["y"] for leaf in leaves}) == len(clade)


@pytest.mark.parametrize("task", ["risk", "stay"])
def test_a_report_of_thousands_of_columns_is_under_3_mb(runs, task):
    results = copy.deepcopy(runs[task].results)
    names = [f"a rather long name for column number {number}" for number in range(5000)]

    def for_each(line, key="name"):
        return [line | {key: name} for name in names]

    widest = max(results["characteristics"]["columns"], key=lambda column: len(column.get("levels", [])))
    results["characteristics"]["columns"] = for_each(widest)
    results["left_out"] = {name: f"It repeats {name}." for name in names}
    results["notices"] = results["warnings"] = [f"`{name}` is constant." for name in names]
    if task == "risk":
        results["importance"], results["decay"] = (
            for_each(results[key][0]) for key in ("importance", "decay")
        )
    else:
        results["selected"], results["frequencies"] = names[:1000], dict.fromkeys(names, 0.5)
        results["hazard_ratios"] = for_each(results["hazard_ratios"][0], "column")
        results["shapes"] = for_each(results["shapes"][0], "column")
        results["front"] = [
            results["front"][0] | {"columns": names[:size], "size": size} for size in range(1000)
        ]
        results["lists"] = [line | {"columns": names, "model": names[:1000]} for line in results["lists"]]
    assert len(report_of(results).html.encode()) < 3_000_000


@pytest.mark.parametrize(
    ("slope", "intercept", "verdict"),
    [
        (1.0, 0.0, "show no clear bias"),
        (0.5, 0.0, "are too extreme."),
        (1.5, -0.8, "are too high and too alike"),
    ],
)
def test_the_answer_names_faults_of_calibration(runs, slope, intercept, verdict):
    results = copy.deepcopy(runs["risk"].results)
    for name, value in (("calibration_slope", slope), ("calibration_intercept", intercept)):
        results["metrics"][name] = {"value": value, "low": value - 0.2, "high": value + 0.2}
    assert f"Its risks {verdict}" in answer(results)


def test_a_wide_interval_is_no_sign_of_good_calibration(runs):
    results = copy.deepcopy(runs["risk"].results)
    results["metrics"]["calibration_slope"] = {"value": 1.0, "low": 0.3, "high": 1.7}
    results["metrics"]["calibration_intercept"] = {"value": -1.6, "low": -3.6, "high": 0.3}
    assert "Its risks may be biased" in answer(results)


def test_the_answer_does_not_flatter(runs):
    results = copy.deepcopy(runs["risk"].results)
    results["metrics"]["auroc"] = {"value": 0.7, "low": 0.45, "high": 0.9}
    results["references"]["logistic"]["model_less_reference"]["auroc"] = {
        "value": -0.1,
        "low": -0.2,
        "high": -0.01,
    }
    results["references"]["timing"]["metrics"]["auroc"]["value"] = 0.69
    text = answer(results)
    assert "could not be shown to do better than chance" in text
    assert "ranks patients worse than logistic regression" in text
    assert "reach an AUROC of 0.690 without any result" in text
    assert f"tested on only {results['tested']['patients_with_event']} events" in text
    results["metrics"]["auroc"] = {"value": 0.8, "low": 0.6, "high": 0.9}
    assert "80 times in 100. With so few events, the truth may be anywhere from 60 to 90" in answer(results)
    results["events"]["testing"]["events"] = 3
    assert "too few held-out events to say" in answer(results)


@pytest.mark.parametrize("task", ["risk", "stay"])
def test_with_nothing_held_out_the_report_claims_nothing(studies, task):
    quick = {"model": {"name": "logistic"}} if task == "risk" else {"selection": {"recipe": "paper"}}
    report = dc.fit(studies[task](0) | quick | {"validation": {"test": 0}}).report
    assert "remains unknown" in visible(report.html) and "times in 100" not in report.html


def test_charts_are_saved_from_python(runs, tmp_path):
    for run in runs.values():
        for path in run.report.save_charts(tmp_path / run.study.task):
            assert len(list(ElementTree.parse(path).iter())) > 20
    assert NAME in ElementTree.parse(tmp_path / "risk" / "importance.svg").getroot().itertext()
    assert runs["risk"].charts["roc"].save(tmp_path / "roc.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(dc.InputError, match="svg or"):
        runs["risk"].charts["roc"].save(tmp_path / "roc.pdf")


def test_rounding_never_turns_some_into_none_or_all():
    shares = [0, 0.0001, 0.034, 0.0996, 0.5, 0.996, 0.9999, 1]
    assert [*map(numbers.percent, shares)] == ["0%", "<0.1%", "3.4%", "10%", "50%", "99.6%", ">99.9%", "100%"]
    assert numbers.fixed(-0.0001) == "0.00"


def test_a_saved_chart_has_its_title_and_whole_labels(runs, tmp_path):
    results = copy.deepcopy(runs["risk"].results)
    stem = "Mental and behavioural disorders due to use of other stimulants, including caffeine: "
    names = [f"{stem}withdrawal state", f"{stem}psychotic disorder", "x" * 70 + "y"]
    for line, name in zip(results["importance"], names, strict=False):
        line["name"] = name
    chart = report_of(results).charts["importance"]
    text = "".join(ElementTree.parse(chart.save(tmp_path / "chart.svg")).getroot().itertext()).replace(
        " ", ""
    )
    assert all(words.replace(" ", "") in text for words in (chart.title, *names))


def test_a_validation_names_the_level_whose_share_it_gives(pages):
    for name in ("risk validation", "stay validation"):
        line = next(line for line in pages[name].record.drift if line.is_share)
        assert str(escape(f"{line.name}: {line.level}")) in pages[name].html.partition('id="shifts"')[2]


@pytest.mark.parametrize(
    ("intercept", "reach", "verdict"),
    [(-0.9, 0.3, "high"), (0.9, 0.3, "low"), (-0.9, 1.2, None), (-0.1, 0.02, None)],
)
def test_the_opening_names_a_subgroup_whose_risks_are_clearly_off(pages, intercept, reach, verdict):
    results = copy.deepcopy(pages["risk validation"].results)
    estimate = {"value": intercept, "low": intercept - reach, "high": intercept + reach}
    line = results["subgroups"][0] | {"column": "sex", "level": "F"}
    results["subgroups"] = [line | {"metrics": {"calibration_intercept": estimate}}]
    assert re.findall(r"clearly too (\w+) for sex: F", answer(results)) == ([verdict] if verdict else [])
