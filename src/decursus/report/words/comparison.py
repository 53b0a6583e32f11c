"""A comparison's results in plain words."""

from collections.abc import Iterator

from decursus.learners import catalogue
from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import count, counted, listed, signed
from decursus.report.words.summary import Results, software, value_of

# The first of each task is the default.
MODELS = {
    "risk": {name: model.title for name, model in catalogue.MODELS.items()},
    "stay": {
        "tuned": "FS-OPA and Cox, by the tuned recipe",
        "paper": "FS-OPA and Cox, by the paper's recipe",
        "forward": "Cox after forward selection",
        "cox": "Cox on all columns",
        "trees": "Boosted trees on all columns",
    },
}
SHOWN = {"risk": ("auroc", "auprc", "min_se_ppv"), "stay": ("c_index", "mae_days", "interval_score")}
MAIN = {"risk": "auprc", "stay": "c_index"}
LOWER_IS_BETTER = ("mae_days", "interval_score")
BETTER, UNCLEAR, WORSE = "Better", "Not clearly different", "Worse"


def change(value: float | None) -> str:
    """Rounding must not hide which side of zero an interval ends on."""
    return signed(value, next((digits for digits in range(3, 7) if round(value or 0, digits)), 3))


def ranked(results: Results) -> list[str]:
    """Best first, by the main metric."""
    models, main = results["models"], MAIN[results["task"]]
    return sorted(models, key=lambda name: -(value_of(models[name], main) or 0))


def verdict(model: Results, metric: str) -> str:
    """Against the reference, by whether the paired interval leaves out zero."""
    difference = model["difference"].get(metric)
    if not difference or difference["low"] is None or difference["low"] <= 0 <= difference["high"]:
        return UNCLEAR
    return BETTER if (difference["low"] > 0) != (metric in LOWER_IS_BETTER) else WORSE


def headline(results: Results) -> str:
    models, reference, main = results["models"], results["reference"], MAIN[results["task"]]
    metric, best = METRICS[main], ranked(results)[0]
    if (value := value_of(models[best], main)) is None:
        return "The held-out patients have too few events to compare the models."
    if len(models) == 1:
        return f"`{best}` has {metric.label} {metric.style(value)}."
    sentences = [f"`{best}` has the highest {metric.label}, {metric.style(value)}."]
    others = [name for name in ranked(results) if name != reference]
    phrases = {WORSE: "is clearly ahead of", BETTER: "is clearly behind", UNCLEAR: "cannot be told from"}
    for kind, phrase in phrases.items():
        if names := [f"`{name}`" for name in others if verdict(models[name], main) == kind]:
            subject = "It" if sentences[1:] or best == reference else f"`{reference}`"
            sentences.append(f"{subject} {phrase} {listed(names, 5)}.")
    return " ".join(sentences)


def caption(results: Results) -> str:
    tested, noun = results["tested"], "prediction" if results["task"] == "risk" else "stay"
    return (
        f"{counted(tested['rows'], noun)} of {counted(tested['patients'], 'patient')}, from "
        f"{results['validation']['description']}. Intervals are 95%."
        + " The data are simulated."
        * results["simulated"]
    )


def cautions(results: Results) -> Iterator[str]:
    if not (testing := results["events"]["testing"])["enough"]:
        yield (
            f"The models were tested on only {count(testing['events'])} events, where {testing['wanted']} or "
            "more are advised, so their order may be chance."
        )
    if len(results["models"]) > 2:
        yield (
            "The intervals allow neither for the number of comparisons nor for the luck of training, "
            "and the best of many flatters itself."
        )
    yield from results["warnings"]


def methods(results: Results) -> Iterator[str]:
    yield f"All models had the same training and test patients, by {results['validation']['description']}."
    if grids := [model["grid"] for model in results["models"].values() if "grid" in model]:
        sizes, rates = (
            listed(dict.fromkeys(f"{point[key]:g}" for point in grids[0]))
            for key in ("hidden", "learning_rate")
        )
        yield (
            f"Each network's hidden size ({sizes}) and learning rate ({rates}) were chosen by the loss on "
            "patients set aside from each training part."
            + " ConCare itself kept the study's settings."
            * ("concare" in results["models"])
        )
    if "mca-rnn" in results["models"]:
        yield "MCA-RNN was reconstructed from the abstract of Lee et al. (ICDM 2018)."
    yield (
        "Intervals are percentiles over resamples of whole patients, and differences were taken on the same "
        "resamples. Times are CPU time, summed over all fits."
    )
    yield software(results)
