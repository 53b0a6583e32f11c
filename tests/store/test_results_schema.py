import json
from pathlib import Path

import jsonschema
import pytest
from small_studies import study, ward

import decursus as dc
from decursus.simulate.admissions import planted_stays
from decursus.tasks.schema import schema_text

SCHEMA = (Path(__file__).parents[2] / "docs" / "results.schema.json").read_text(encoding="utf-8")
FROZEN = Path(__file__).parent / "fixtures" / "format-1"


def meet_schema(results):
    jsonschema.validate(results, json.loads(SCHEMA))


def risk_study(seed):
    return study(*ward(seed=seed), validation={"test": None, "folds": 2, "subgroups": ["sex"]})


def stay_study(seed):
    admissions = {"path": planted_stays(300, true=2, null=1, effect=0.6, seed=seed), "exclude": ["left"]}
    return {
        "task": "stay",
        "admissions": admissions,
        "outcome": {"length": "days"},
        "validation": {"test": 0.3},
    }


def test_the_published_schema_is_current():
    assert schema_text() == SCHEMA.strip(), "Run: python -m decursus.tasks.schema > docs/results.schema.json"


@pytest.mark.filterwarnings("ignore::decursus.DataWarning")
@pytest.mark.parametrize(("study_of", "models"), [(risk_study, "logistic,trees"), (stay_study, "cox,trees")])
def test_what_each_command_writes_meets_the_schema(study_of, models, tmp_path):
    run = dc.fit(study_of(0), tmp_path / "fit", jobs=1)
    dc.validate(run, study_of(1), tmp_path / "validate", recalibrate=tmp_path / "copy", jobs=1)
    dc.compare(study_of(0), tmp_path / "compare", models=models, jobs=1)
    for folder in ("fit", "validate", "copy", "compare"):
        meet_schema(json.loads((tmp_path / folder / "results.json").read_bytes()))
    assert dc.load(tmp_path / "copy").results["recalibration"]
    with pytest.raises(jsonschema.ValidationError):
        meet_schema(run.results | {"metrics": {"auroc": 0.8}})


@pytest.mark.parametrize("name", ["concare", "gru", "censored", "stay"])
def test_format_1_results_open_in_the_current_format_with_every_key(name):
    results = dc.load(FROZEN / name / "run").results
    meet_schema(results)
    assert results.keys() >= json.loads((FROZEN / name / "run" / "results.json").read_bytes()).keys()
