import json
import re

import numpy as np
import polars as pl
import pytest

import decursus as dc
from decursus.cli import main
from decursus.learners import catalogue
from decursus.learners.search import grid
from decursus.report.risk.comparison import RiskComparison
from decursus.results.comparison import ComparisonResults
from decursus.risk import compare as compare_risk
from decursus.simulate.admissions import planted_stays
from decursus.simulate.measurements import hospital
from decursus.stay.boosted import boosted_guesses
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.timeline import ranks_of
from decursus.study.load import load_study
from decursus.study.schema import ModelSettings
from decursus.tasks.catalogue import task_named

QUICK = {"hidden": 8, "heads": 2, "members": 1, "epochs": 2}


@pytest.fixture(scope="module")
def study():
    return hospital(300).study(model=QUICK, validation={"folds": 2})


@pytest.fixture(scope="module")
def compared(study, tmp_path_factory):
    out = tmp_path_factory.mktemp("compare") / "out"
    return dc.compare(study, out, models="gru, logistic,concare", jobs=2), out


def figures(comparison):
    return {
        name: (own["metrics"], own["difference"], own.get("chosen"))
        for name, own in comparison.models.items()
    }


def test_the_bold_row_is_the_best_model(compared):
    comparison = compared[0]
    best = max(comparison.models, key=lambda name: comparison.models[name]["metrics"]["auroc"]["value"])
    assert re.findall(r'<tr class="strong">\s*<th scope="row">(\w+)', comparison.html) == [best]


def test_every_model_is_offered(study):
    assert set(task_named("risk").models(load_study(study))) == set(catalogue.MODELS)


def test_the_concare_row_is_what_fit_gives_and_differences_are_from_it(study, compared):
    models, fitted = compared[0].models, dc.fit(study, jobs=1).metrics
    assert list(models) == ["concare", "gru", "logistic"]
    for metric in ("auroc", "auprc", "min_se_ppv"):
        assert models["concare"]["metrics"][metric] == pytest.approx(fitted[metric])
        gap = models["gru"]["metrics"][metric]["value"] - fitted[metric]["value"]
        assert models["gru"]["difference"][metric]["value"] == pytest.approx(gap)


def test_each_format_has_the_same_figures(compared):
    comparison, out = compared
    saved = json.loads((out / "results.json").read_text())
    assert saved == comparison.results
    texts = [
        str(comparison),
        *((out / name).read_text() for name in ("report.html", "table.md", "table.tex")),
    ]
    for model in saved["models"].values():
        assert model["fit_seconds"] > 0
        assert all(f"{model['metrics']['auprc']['value']:.3f}" in text for text in texts)
    assert texts[-1].isascii()


def test_users_text_stays_text(compared):
    results = compared[0].results | {
        "validation": {"kind": "held_out", "description": r"<b>A&E_1 5% \input{x}"}
    }
    comparison = RiskComparison(ComparisonResults(**results))
    assert r"\textless{}b\textgreater{}A\&E\_1 5\% \textbackslash{}input\{x\}" in comparison.latex
    assert r"\<b\>A\&E\_1" in comparison.markdown
    assert "<b>A" not in comparison.html


def test_the_grid_leaves_what_the_study_sets():
    def points(**settings):
        return [(point.hidden, point.learning_rate) for point in grid(ModelSettings(**settings))]

    assert points(name="gru", recipe="paper") == [(32, 0.001), (32, 0.003), (64, 0.001), (64, 0.003)]
    assert points(name="gru", recipe="paper", hidden=8) == [(8, 0.001), (8, 0.003)]
    assert len(points(name="concare")) == len(points(name="trees")) == 1


def test_the_search_takes_the_lowest_loss_and_sees_no_test_patient(study, monkeypatch):
    searched, tested, fit = [], [], compare_risk._fit

    def trial(cohort, settings, train, tuning, seed):
        searched.append(set(cohort.patients_of(train)))
        return settings.learning_rate

    def recording(cohorts, splits, seed, settings, fold):
        tested.append((settings.learning_rate, set(cohorts[fold].patients_of(splits.test(fold)))))
        return fit(cohorts, splits, seed, settings, fold)

    monkeypatch.setattr(compare_risk, "trial", trial)
    monkeypatch.setattr(compare_risk, "_fit", recording)
    model = dc.compare(study | {"validation": {"test": 0.3}}, models=["t-lstm"], jobs=1).models["t-lstm"]
    ((rate, patients),) = tested
    assert (
        rate == min(point["learning_rate"] for point in model["grid"]) == model["chosen"][0]["learning_rate"]
    )
    assert len(searched) == 2
    assert not patients & set.union(*searched)


def test_an_interrupted_comparison_goes_on_to_the_same_figures(study, compared, tmp_path, monkeypatch):
    done, fit = [], compare_risk._fit

    def interrupted_once(*arguments):
        done.append(arguments[-2].name)
        if len(done) == 4:
            raise KeyboardInterrupt
        return fit(*arguments)

    monkeypatch.setattr(compare_risk, "_fit", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        dc.compare(study, tmp_path / "out", models="concare,gru,logistic", jobs=1)
    monkeypatch.setattr(compare_risk, "trial", None)
    resumed = dc.compare(study, tmp_path / "out", models="concare,gru,logistic", jobs=1)
    assert done == ["concare", "concare", "gru", "gru", "gru", "logistic", "logistic"]
    assert figures(resumed) == figures(compared[0])
    assert [path.name for path in tmp_path.iterdir()] == ["out"]


@pytest.mark.parametrize(
    ("models", "validation", "message"),
    [
        ("tlstm", {}, "Did you mean `t-lstm`"),
        (",", {}, "Choose from concare"),
        ("gru", {"test": 0}, "held-out"),
    ],
)
def test_faults_are_named(study, models, validation, message):
    with pytest.raises(dc.InputError, match=message):
        dc.compare(study | {"validation": validation}, models=models)


def test_a_stay_study_from_the_command(tmp_path, capsys):
    planted_stays(800, true=3, null=5, effect=0.5).write_csv(tmp_path / "stays.csv")
    study = tmp_path / "study.toml"
    study.write_text(
        'task = "stay"\n[admissions]\npath = "stays.csv"\nexclude = ["left"]\n[outcome]\nlength = "days"'
    )
    with pytest.raises(SystemExit, match="0"):
        main(["compare", str(study), "--out", str(tmp_path / "out")])
    assert "C-index" in capsys.readouterr().out
    models, fitted = json.loads((tmp_path / "out/results.json").read_text())["models"], dc.fit(study).metrics
    assert list(models) == ["tuned", "paper", "forward", "cox", "trees"]
    for metric in ("c_index", "mae_days", "interval_score"):
        assert models["tuned"]["metrics"][metric] == pytest.approx(fitted[metric])
    assert 3 <= models["forward"]["columns"] < models["cox"]["columns"] == 8
    assert all(models[name]["metrics"]["c_index"]["value"] > 0.62 for name in ("forward", "cox", "trees"))


def stays_of(columns, days, ended):
    return Stays.of(pl.DataFrame(columns), days, ended, np.zeros(len(days), bool), np.arange(len(days)))


def test_a_running_stay_ranks_as_the_mean_of_those_still_in():
    stays = stays_of({}, np.array([1.0, 2, 3, 4]), np.array([True, False, True, True]))
    assert ranks_of(stays).tolist() == [1 / 8, 5 / 8, 7 / 16, 13 / 16]


def test_the_trees_days_allow_for_running_stays():
    rng = np.random.default_rng(0)
    ward = rng.choice(["quick", "slow"], 6_000)
    days, seen = rng.exponential(np.where(ward == "slow", 10, 2)), rng.exponential(12, 6_000)
    stays = stays_of({"ward": ward}, np.minimum(days, seen), days <= seen)
    medians = boosted_guesses(stays, pl.DataFrame({"ward": ["quick", "slow"]}), 0)[:, 2]
    assert medians == pytest.approx(np.log(2) * np.array([2, 10]), rel=0.2)
