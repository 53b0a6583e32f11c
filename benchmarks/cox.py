"""Cox regression beside its peers, on simulated tables: one thread, Efron ties, standard errors included.

    pip install --no-deps --target .peers survival
    python benchmarks/cox.py [--step]

Each Python fit starts from the same pandas frame. R is timed inside R, once it has read the table.
A second table times formulas, residuals, tests and curves beside lifelines.
`--step` adds forward selection against R's step(), which takes about a minute.
"""

import argparse
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from timing import best_of, one_thread, print_table, use_peers

one_thread()
use_peers()

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
from lifelines import AalenJohansenFitter, CoxPHFitter, KaplanMeierFitter, statistics  # noqa: E402

import decursus as dc  # noqa: E402

CLOCK = time.process_time
SHAPES = {
    "8,755 x 60, whole days": (8_755, 20, [3] * 20, True),
    "100,000 x 120, whole days": (100_000, 10, [5] * 15 + [6] * 10, True),
    "20,000 x 50, dense, no ties": (20_000, 50, [], False),
}


def table(rows, numbers, levels, whole_days):
    """Every column has an effect, of a size drawn at random; about 5% of stays are censored."""
    random = np.random.default_rng(0)
    columns, predictor = {}, np.zeros(rows)
    for number in range(numbers):
        columns[f"x{number}"] = values = random.normal(size=rows)
        predictor += random.normal(0, 0.1) * values
    for number, count in enumerate(levels):
        codes = random.choice(count, rows, p=random.dirichlet(np.full(count, 4.0)))
        columns[f"c{number}"] = pd.Categorical.from_codes(codes, list("abcdef"[:count]))
        predictor += random.normal(0, 0.1, count)[codes]
    days = random.exponential(12 * np.exp(-predictor))
    return pd.DataFrame(columns).assign(
        days=np.ceil(days) if whole_days else days, left=(random.random(rows) > 0.05).astype(int)
    )


def in_r(frame, call, answer):
    """Seconds for `call`, and the words of `answer`."""
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(Path(folder) / "table.csv", index=False)
        script = (
            "library(survival); d <- read.csv('table.csv', stringsAsFactors = TRUE); "
            f"cat(system.time(fit <- {call})[['user.self']], {answer})"
        )
        said = subprocess.run(
            ["Rscript", "-e", script], cwd=folder, capture_output=True, text=True, check=True
        )
    seconds, *words = said.stdout.split()
    return float(seconds), words


def pypi_survival(frame):
    try:
        import survival
    except ImportError:
        return None
    formula = "Surv(days, left) ~ " + " + ".join(frame.columns.drop(["days", "left"]))
    return best_of(lambda: survival.coxph(formula, data=frame), 2, CLOCK)


def fits():
    for name, shape in SHAPES.items():
        frame = pd.get_dummies(table(*shape), drop_first=True, dtype=float)
        model, peer = dc.CoxPH(), CoxPHFitter()
        ours = best_of(lambda: model.fit(frame, "days", "left"), 10, CLOCK)  # noqa: B023
        peers = [best_of(lambda: peer.fit(frame, "days", "left"), 2, CLOCK), pypi_survival(frame), None]  # noqa: B023
        np.testing.assert_allclose(model.coef_, peer.params_, atol=1e-4)
        if shutil.which("Rscript"):
            peers[2] = in_r(frame, "coxph(Surv(days, left) ~ ., d)", "''")[0]
        ratios = peers[0] / ours, min(filter(None, peers)) / ours
        yield name, ours, *(seconds or "not installed" for seconds in peers), *ratios


def features():
    """Times have no ties here, because lifelines' Aalen-Johansen breaks ties at random."""
    raw = table(3_000, 10, [3] * 3, False)
    frame = pd.get_dummies(raw, drop_first=True, dtype=float)
    formula = "bs(x0, df=5) + x1 * c0 + x2 + x3 + c1 + c2"
    model, peer = dc.CoxPH().fit(frame, "days", "left"), CoxPHFitter().fit(frame, "days", "left")
    days, left, ends = frame["days"], frame["left"], frame["left"] * (1 + (frame["x9"] > 0))
    pairs = {
        "Fit of a formula with a spline and an interaction": (
            lambda: dc.CoxPH().fit(raw, "days", "left", formula=formula).log_likelihood_,
            lambda: CoxPHFitter().fit(raw, "days", "left", formula=formula).log_likelihood_,
        ),
        "Deviance residuals": (
            lambda: np.abs(model.residuals("deviance")).sum(),
            lambda: peer.compute_residuals(frame, "deviance")["deviance"].abs().sum(),
        ),
        "Schoenfeld residuals": (
            lambda: model.residuals("schoenfeld")["x2"].abs().sum(),
            lambda: peer.compute_residuals(frame, "schoenfeld")["x2"].abs().sum(),
        ),
        "dfbeta residuals": (
            lambda: model.residuals("dfbeta")["x2"].abs().sum(),
            lambda: peer.compute_residuals(frame, "delta_beta")["x2"].abs().sum(),
        ),
        "Proportional-hazards test (lifelines' is an approximation)": (
            lambda: len(model.proportional_hazards()) > 0,
            lambda: len(statistics.proportional_hazard_test(peer, frame, time_transform="km").summary) > 0,
        ),
        "Curves of 100 rows": (
            lambda: model.predict_survival(frame[:100])[0, 1000],
            lambda: peer.predict_survival_function(frame[:100], model.times_).iloc[1000, 0],
        ),
        "The same with intervals (lifelines has none)": (
            lambda: model.survival_curves(frame[:100])["survival"][1000],
            lambda: peer.predict_survival_function(frame[:100], model.times_).iloc[1000, 0],
        ),
        "Kaplan-Meier with intervals": (
            lambda: dc.KaplanMeier(interval="log-log").fit(days, left).summary()["low"][1000],
            lambda: KaplanMeierFitter().fit(days, left).confidence_interval_.iloc[1001, 0],
        ),
        "Log-rank test of three groups": (
            lambda: dc.KaplanMeier().fit(raw, "days", "left", by="c0").log_rank_test().p,
            lambda: statistics.multivariate_logrank_test(days, raw["c0"], left).p_value,
        ),
        "Aalen-Johansen with intervals (lifelines' for one cause)": (
            lambda: dc.AalenJohansen().fit(days, ends).summary()["incidence"][1000],
            lambda: AalenJohansenFitter().fit(days, ends, 1).cumulative_density_.iloc[1001, 0],
        ),
    }
    for name, (ours, theirs) in pairs.items():
        # Only a check that both do the same job. The tests hold ours to R.
        np.testing.assert_allclose(float(ours()), float(theirs()), rtol=0.01, err_msg=name)
        seconds = best_of(ours, 10, CLOCK), best_of(theirs, 2, CLOCK)
        yield name, *seconds, seconds[1] / seconds[0]


def selection():
    frame, model = table(*SHAPES["8,755 x 60, whole days"]), dc.CoxPH(select="aic")
    ours = best_of(lambda: model.fit(frame, "days", "left"), 5, CLOCK)
    call = (
        "step(coxph(Surv(days, left) ~ 1, d), reformulate(setdiff(names(d), c('days', 'left'))), "
        "direction = 'forward', trace = 0)"
    )
    theirs, order = in_r(frame, call, "attr(terms(fit), 'term.labels')")
    yield f"8,755 rows, {len(order)} of 40 columns", ours, theirs, theirs / ours, order == model.columns_


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--step", action="store_true")
    with_step = parser.parse_args().step
    header = [
        "Cox fit (CPU s)",
        "decursus",
        "lifelines",
        "PyPI survival",
        "R",
        "lifelines / ours",
        "best / ours",
    ]
    print_table(header, fits())
    print()
    print_table(["3,000 rows (CPU s)", "decursus", "lifelines", "lifelines / ours"], features())
    if with_step:
        print()
        print_table(
            ["Forward selection (CPU s)", "decursus", "R step()", "R / ours", "Same order"], selection()
        )
