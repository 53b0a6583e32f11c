"""`decursus compare`: every model on the same patients and splits, in one table."""

from collections.abc import Sequence

from decursus.columns.splitting import describe_validation
from decursus.errors import InputError, did_you_mean
from decursus.notices import collecting
from decursus.report.comparison import Comparison
from decursus.results.comparison import ComparisonResults
from decursus.store.folder import Destination, whole_folder
from decursus.store.results_file import save_results
from decursus.study.load import StudySource, load_study
from decursus.tasks.catalogue import task_of
from decursus.workflows.origin import origin
from decursus.workflows.resuming import resuming_runner


def compare(
    study: StudySource,
    out: Destination | None = None,
    *,
    models: str | Sequence[str] | None = None,
    force: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
) -> Comparison:
    """Fits and tests each of `models`, by default all. Differences are from the default model if it is one of
    them, or else from the first.

    With `out`, the tables are saved there, and an interrupted comparison goes on from its finished fits.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> study = hospital(150).study(validation={"test": 0.3})  # simulated
    >>> comparison = dc.compare(study, models=["logistic", "trees"], jobs=1)
    >>> sorted(comparison.models["trees"]["difference"])
    ['auprc', 'auroc', 'brier', 'min_se_ppv']
    """
    loaded = load_study(study)
    task = task_of(loaded)
    names = _chosen(models, task.models(loaded))
    with whole_folder(out, force) as folder:
        with collecting() as said:
            data = task.prepare(loaded, names)
            if not len(data.splits.held_out):
                raise InputError(
                    "A comparison needs held-out patients. Set `test` or `folds` in [validation]."
                )
            with resuming_runner(folder, data, jobs, cluster) as runner:
                found = task.compare(data, loaded, names, runner)
        results = ComparisonResults.extending(
            origin(study, data.study, data.fingerprint, said),
            found,
            validation=describe_validation(data.study.validation, data.splits),
            reference=names[0],
        )
        comparison = task.comparison(results)
        if out is not None:
            save_results(folder.draft, results)
            for name, text in {
                "report.html": comparison.html,
                "table.md": comparison.markdown,
                "table.tex": comparison.latex,
            }.items():
                (folder.draft / name).write_text(text, encoding="utf-8")
    return comparison


def _chosen(models: str | Sequence[str] | None, known: list[str]) -> list[str]:
    """The reference comes first."""
    if models is None:
        return known
    asked = [name.strip().lower() for name in (models.split(",") if isinstance(models, str) else models)]
    for name in list(filter(None, asked)) or [""]:
        if name not in known:
            raise InputError(
                f"`{name}` is not a model for this study.{did_you_mean(name, known)} "
                f"Choose from {', '.join(known)}."
            )
    return sorted(dict.fromkeys(filter(None, asked)), key=lambda name: name != known[0])
