"""Mean predicted risk beside the truth, in a simulated clinic under several kinds of censoring.

python benchmarks/censoring.py [patients]
"""

import sys
import warnings
from datetime import date

from timing import print_table

import decursus as dc
from decursus.simulate.clinic import clinic

MODELS = {
    "default": {},
    "trees": {"name": "trees"},
    "logistic": {"name": "logistic"},
    "paper recipe": {"recipe": "paper"},
}
CASES = {
    "10% at random": {"censored": 0.1},
    "65% at random": {"censored": 0.65},
    "40%, the old sooner": {"tied": True},
    "65%, the old sooner": {"censored": 0.65, "tied": True},
    "40%, the old sooner, and a competing end": {"tied": True, "competing": True},
    "10%, and a split with `after`": {"censored": 0.1, "after": date(2009, 1, 1)},
}


def row(case, patients):
    settings, new = dict(CASES[case]), clinic(5_000, seed=2, competing="competing" in CASES[case])
    validation = {"after": settings.pop("after")} if "after" in settings else {"test": 0}
    site = clinic(patients, seed=1, **settings)
    runs = (dc.fit(site.study(model=model, validation=validation)) for model in MODELS.values())
    means = [run.predict(new.measurements, new.patients, now="2030-01-01")["risk"].mean() for run in runs]
    return case, *(f"{mean:.3f}" for mean in (new.true_risk().mean(), *means))


if __name__ == "__main__":
    warnings.simplefilter("ignore", dc.DataWarning)
    patients = int(sys.argv[1]) if sys.argv[1:] else 20_000
    print_table(["Censored", "Truth", *MODELS], (row(case, patients) for case in CASES))
