"""`decursus compare`: every model on the same patients and splits, in one table."""

import json
from collections.abc import Sequence
from importlib import import_module

from decursus.columns.splitting import describe_validation
from decursus.errors import InputError, did_you_mean
from decursus.evaluation.privacy import plain
from decursus.notices import collecting
from decursus.report.comparison import Comparison
from decursus.report.words.comparison import MODELS
from decursus.store.folder import Destination, whole_folder
from decursus.study.load import StudySource, load_study
from decursus.task.protocol import task_of
from decursus.workflows.fit import common_results, resuming_runner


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
    """
    loaded = load_study(study)
    names = _chosen(models, loaded.task)
    with whole_folder(out, force) as folder:
        with collecting() as said:
            data = task_of(loaded).prepare(loaded)
            if not len(data.splits.held_out):
                raise InputError(
                    "A comparison needs held-out patients. Set `test` or `folds` in [validation]."
                )
            task = import_module(f"decursus.{loaded.task}.compare")
            with resuming_runner(folder, data, jobs, cluster) as runner:
                found = task.compare_models(data, loaded, names, runner)
        results = common_results(study, data.study, data.fingerprint, said) | found
        validation = describe_validation(data.study.validation, data.splits)
        comparison = Comparison(plain(results | {"validation": validation, "reference": names[0]}))
        if out is not None:
            for name, text in {
                "results.json": json.dumps(comparison.results, indent=1),
                "report.html": comparison.html,
                "table.md": comparison.markdown,
                "table.tex": comparison.latex,
            }.items():
                (folder.draft / name).write_text(text, encoding="utf-8")
    return comparison


def _chosen(models: str | Sequence[str] | None, task: str) -> list[str]:
    """The reference comes first."""
    known = list(MODELS[task])
    if models is None:
        return known
    asked = [name.strip().lower() for name in (models.split(",") if isinstance(models, str) else models)]
    for name in list(filter(None, asked)) or [""]:
        if name not in known:
            raise InputError(
                f"`{name}` is not a model for a {task} study.{did_you_mean(name, known)} "
                f"Choose from {', '.join(known)}."
            )
    return sorted(dict.fromkeys(filter(None, asked)), key=lambda name: name != known[0])
