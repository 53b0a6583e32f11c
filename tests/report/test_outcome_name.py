from html import escape

import pytest
from small_studies import study, ward

import decursus as dc
from decursus.report.risk.methods import outcome_and_time
from decursus.simulate.admissions import planted_stays
from decursus.store.study_text import shareable
from decursus.study.load import keys_of, load_study

NAME = "time to <b>leaving</b> {the ward}"


def risk_study(**outcome):
    return study(*ward(), outcome=outcome, validation={"test": 0.3})


def stay_study(**outcome):
    admissions = {"path": planted_stays(200, true=1, null=1, effect=0.8), "exclude": ["left"]}
    keys = {"task": "stay", "admissions": admissions, "outcome": {"length": "days"} | outcome}
    return keys | {"selection": {"recipe": "paper"}, "validation": {"test": 0.3}}


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
@pytest.mark.parametrize(("study_of", "model"), [(risk_study, "logistic"), (stay_study, "cox")])
def test_every_page_names_the_outcome(study_of, model):
    run = dc.fit(study_of(name=NAME), jobs=1)
    validation = dc.validate(run, study_of())  # the name is the run's, unless this study gives one
    pages = [
        run.report,
        validation,
        run.explain(run.predictions["id"][0], study=study_of()),
        dc.compare(study_of(name=NAME), models=model, jobs=1),
    ]
    for page in pages:
        assert escape(NAME) in page.html and NAME not in page.html
        assert "that status is" not in page.html
    assert NAME in run.report.summary.methods and NAME in validation.summary.methods


def test_a_name_alone_leaves_a_layout_its_own_outcome():
    named = load_study(
        {"task": "risk", "data": {"format": "meds", "path": "."}, "outcome": {"name": "sepsis"}}
    )
    assert named.outcome is None and load_study(keys_of(named)) == named
    assert outcome_and_time(shareable(named)).startswith("of sepsis")
