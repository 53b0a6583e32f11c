"""The commands and their options."""

from argparse import SUPPRESS, ArgumentParser, ArgumentTypeError, _ActionsContainer

from decursus import __version__

_TABLE = "a .csv or .parquet file to write, or - for CSV on stdout"
_NOW = "default: the latest measurement or admission"


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError("give a whole number, 1 or more")
    return int(text)


def _add_shared(to: ArgumentParser, force: bool, cluster: bool) -> None:
    """These may also come before the command, so a command must not overwrite them with a default."""
    to.add_argument("--jobs", type=_count, default=SUPPRESS, metavar="N", help="use at most N cores")
    if force:
        to.add_argument("--force", action="store_true", default=SUPPRESS, help="replace an existing output")
    if cluster:
        to.add_argument("--cluster", default=SUPPRESS, metavar="ADDRESS", help="train on this Dask scheduler")


def _add_accept_shift(to: ArgumentParser) -> None:
    does = "go on though this input looks to be in other units; may be repeated"
    to.add_argument("--accept-shift", action="append", metavar="NAME", help=does)


def _add_linked(to: _ActionsContainer) -> None:
    to.add_argument(
        "--join", action="append", metavar="FILE", help="once for each `join`, in the study's order"
    )
    to.add_argument("--codes", action="append", metavar="FILE", help="once for each table of [[codes]]")


def _add_new_data(to: ArgumentParser, several_runs: bool = False) -> None:
    to.add_argument(
        "run", nargs="+" if several_runs else None, metavar="RUN", help="a folder that `fit` wrote"
    )
    data = to.add_argument_group("new data, with the columns that the run was fitted on")
    data.add_argument("--measurements", action="append", metavar="FILE", help="once for each such table")
    data.add_argument("--subjects", metavar="FILE")
    data.add_argument("--admissions", metavar="FILE")
    _add_linked(data)
    data.add_argument("--data", metavar="PATH", help="a folder in the run's standard layout")
    data.add_argument(
        "--study",
        action="append" if several_runs else "store",
        metavar="FILE",
        help="a study whose data tables replace the run's",
    )
    _add_accept_shift(to)


def parser() -> ArgumentParser:
    main = ArgumentParser(
        prog="decursus",
        description="Validated, explained models of patient risk and length of stay.",
        epilog="Start with `decursus demo`. This is research software and not a medical device.",
    )
    main.add_argument("--version", action="version", version=__version__)
    _add_shared(main, force=True, cluster=True)
    commands = main.add_subparsers(dest="command", metavar="COMMAND", required=True)

    def command(
        name: str, does: str, out: tuple[str, str] | None = None, cluster: bool = False
    ) -> ArgumentParser:
        added = commands.add_parser(name, help=does, description=f"{does.capitalize()}.")
        if out is not None:
            added.add_argument("--out", required=True, metavar=out[0], help=out[1])
        _add_shared(added, force=name != "check", cluster=cluster)
        return added

    demo = command("demo", "simulate a hospital and fit both tasks", cluster=True)
    demo.add_argument("folder", nargs="?", default="demo", metavar="DIR", help="default: demo")

    init = command("init", "draft a study from your files", ("STUDY", "the TOML file to write"))
    init.add_argument("files", nargs="+", metavar="FILE")
    init.add_argument("--task", required=True, choices=["risk", "stay"])

    command("check", "show what is understood of a study's data").add_argument("study", metavar="STUDY")

    fit = command("fit", "fit, validate and explain a model", ("RUN", "the folder to write"), cluster=True)
    fit.add_argument("study", metavar="STUDY")

    predict = command("predict", "score new data", ("FILE", _TABLE))
    _add_new_data(predict)
    predict.add_argument("--now", metavar="TIME", help="predict up to this time, allowing for the days spent")

    explain = command("explain", "write one patient's page", ("FILE.html", "the page to write"))
    _add_new_data(explain)
    explain.add_argument("--id", required=True, help="the subject or admission to explain")
    explain.add_argument("--now", metavar="TIME", help="explain the prediction as it stood at this time")

    today = command(
        "today",
        "list the patients who are in, from a risk run, a stay run or both",
        ("FILE", f"a page (.html), or {_TABLE}"),
    )
    _add_new_data(today, several_runs=True)
    today.add_argument("--now", metavar="TIME", help=_NOW)
    today.add_argument("--by", metavar="COLUMN", help="group the patients and beds by this, such as the ward")

    beds = command("beds", "forecast occupied beds from a stay run", ("FILE", _TABLE))
    _add_new_data(beds)
    beds.add_argument("--now", metavar="TIME", help=_NOW)
    beds.add_argument("--days", type=_count, metavar="N", help="how far ahead; default: 14")
    beds.add_argument("--by", metavar="COLUMN", help="a forecast for each value, such as each ward")

    validate = command("validate", "report on a saved model in other data", ("DIR", "the folder to write"))
    validate.add_argument("run", metavar="RUN")
    validate.add_argument("study", metavar="STUDY")
    validate.add_argument("--recalibrate", metavar="DIR", help="also save a recalibrated copy of the run")
    _add_linked(validate)
    _add_accept_shift(validate)

    compare = command("compare", "try every model on the same splits", ("DIR", "the folder to write"), True)
    compare.add_argument("study", metavar="STUDY")
    compare.add_argument("--models", metavar="A,B", help="only these models")
    return main
