"""Each command as a call to the Python API. What it returns goes to stdout."""

from pathlib import Path
from typing import Any

import decursus as dc

Options = dict[str, Any]


def _only(options: Options, *names: str) -> Options:
    return {name: options[name] for name in names if options.get(name) is not None}


def _new_data(options: Options) -> Options:
    return _only(
        options,
        "measurements",
        "subjects",
        "admissions",
        "join",
        "codes",
        "data",
        "study",
        "accept_shift",
        "out",
        "force",
    )


def _reported(results: object, folder: str | Path) -> str:
    return f"{results}\n\nReport: {Path(folder, 'report.html')}"


def _wrote(what: str, options: Options) -> str:
    """Nothing, where the table itself has gone to stdout."""
    return "" if options["out"] == "-" else f"Wrote {what} to {options['out']}"


def demo(options: Options) -> str:
    runs = dc.demo(options["folder"], **_only(options, "force", "jobs", "cluster"))
    reports = [f"  {Path(options['folder'], task, 'report.html')}" for task in runs]
    ward = f"The page for the ward round:\n  {Path(options['folder'], 'today.html')}"
    return "\n\n".join([*map(str, runs.values()), "\n".join(["Reports:", *reports]), ward])


def init(options: Options) -> str:
    study = dc.init(options["files"], **_only(options, "task", "out", "force"))
    return f"Drafted {study}. Read its comments, then run: decursus check {study}"


def check(options: Options) -> str:
    return str(dc.check(options["study"]))


def fit(options: Options) -> str:
    run = dc.fit(options["study"], **_only(options, "out", "force", "jobs", "cluster"))
    return _reported(run, options["out"])


def predict(options: Options) -> str:
    predictions = dc.load(options["run"]).predict(now=options["now"], **_new_data(options))
    return _wrote(f"{predictions.height:,} predictions", options)


def explain(options: Options) -> str:
    dc.load(options["run"]).explain(options["id"], now=options["now"], **_new_data(options))
    return f"Wrote {options['out']}"


def today(options: Options) -> str:
    page = dc.today(*options["run"], **_only(options, "now", "by"), **_new_data(options))
    return _wrote(f"{page.table.height:,} patients", options)


def beds(options: Options) -> str:
    table = dc.beds(options["run"], **_only(options, "now", "days", "by"), **_new_data(options))
    return _wrote(f"{table['date'].n_unique():,} days", options)


def validate(options: Options) -> str:
    report = dc.validate(
        options["run"],
        options["study"],
        **_only(options, "out", "recalibrate", "join", "codes", "accept_shift", "force", "jobs"),
    )
    return _reported(report, options["out"])


def compare(options: Options) -> str:
    table = dc.compare(options["study"], **_only(options, "models", "out", "force", "jobs", "cluster"))
    return _reported(table, options["out"])
