"""A comparison as text, Markdown, LaTeX and a page."""

from functools import cached_property, partial
from textwrap import fill
from typing import Any, ClassVar

from decursus.report.charts.chart import BLUE, GREY, RED, Chart
from decursus.report.charts.marks import guide, keyed, number, tips, whiskers
from decursus.report.labels import Labels
from decursus.report.shell import render
from decursus.report.view import Page
from decursus.report.words import comparison as words
from decursus.report.words.metrics import METRICS
from decursus.report.words.numbers import MINUS, NONE, change, fixed, interval
from decursus.results.comparison import ComparedModel, ComparisonResults

Table = list[list[str]]  # the first row is the header

_LATEX = str.maketrans(
    {char: f"\\{char}" for char in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", MINUS: "$-$", NONE: "--", "\n": " ", "`": ""}
)
_MARKDOWN = str.maketrans({char: f"\\{char}" for char in "\\*_[]<>|&`"} | {"\n": " "})


class Comparison(Page):
    """Several models on the same splits. `models` maps each name to its metrics, differences and time."""

    terms: ClassVar[words.ComparisonWording]

    def __init__(self, record: ComparisonResults) -> None:
        self.record = record
        self.shown = Labels(record.study.labels).applied(record)

    @cached_property
    def results(self) -> dict[str, Any]:
        """As results.json has them. `record` has the same as typed attributes."""
        return self.record.to_json()

    @property
    def models(self) -> dict[str, Any]:
        return self.results["models"]

    @cached_property
    def tables(self) -> dict[str, Table]:
        """By caption: the metrics, their differences if there are several models, and standard deviations."""
        record, terms = self.shown, self.terms
        labels = [METRICS[name].label for name in terms.shown]
        metrics, differences = [["Model", *labels, terms.extra_heading, "Fit, s"]], [["Model", *labels]]
        for name in words.ranked(record, terms.main):
            model = record.models[name]
            own = [interval(model.metrics[each], METRICS[each].style) for each in terms.shown]
            metrics.append([name, *own, fixed(terms.extra(model), 0), fixed(model.fit_seconds, 1)])
            if name != record.reference:
                differences.append(
                    [name, *(interval(model.difference[each], change) for each in terms.shown)]
                )
        paired = f"Each model less {record.reference}, on the same resamples of patients."
        tables = {words.caption(record, terms.row): metrics}
        return tables | ({paired: differences} if differences[1:] else {}) | self._deviations

    @cached_property
    def _deviations(self) -> dict[str, Table]:
        """As Table 1 of the ConCare paper has them."""
        record, terms = self.shown, self.terms
        by_fold = bool(record.models[record.reference].fold_sd)

        def cell(model: ComparedModel, metric: str) -> str:
            own, style = model.metrics[metric], METRICS[metric].style
            centre, spread = (own.fold_mean, model.fold_sd) if by_fold else (own.value, model.bootstrap_sd)
            return f"{style(centre)} ({style(spread.get(metric))})"

        header = ["Model", *(METRICS[metric].label for metric in terms.shown)]
        rows = [
            [name, *(cell(record.models[name], metric) for metric in terms.shown)]
            for name in words.ranked(record, terms.main)
        ]
        if by_fold:
            return {
                "The mean of each fold's own figure, and its standard deviation over folds.": [header, *rows]
            }
        return {"Each figure, and its standard deviation over resamples of patients.": [header, *rows]}

    @property
    def markdown(self) -> str:
        blocks = []
        for caption, (header, *rows) in self.tables.items():
            lines = [header, [":--"] + ["--:"] * (len(header) - 1), *rows]
            blocks += [caption.translate(_MARKDOWN), "\n".join(f"| {' | '.join(line)} |" for line in lines)]
        return "\n\n".join(blocks) + "\n"

    @property
    def latex(self) -> str:
        lines = [r"% Needs \usepackage{booktabs} and \usepackage{graphicx}."]
        for caption, table in self.tables.items():
            header, *rows = (" & ".join(cell.translate(_LATEX) for cell in row) + r" \\" for row in table)
            lines += [
                r"\begin{table}",
                rf"\caption{{{caption.translate(_LATEX)}}}",
                r"\resizebox{\linewidth}{!}{%",
                rf"\begin{{tabular}}{{l{'r' * (len(table[0]) - 1)}}}",
                *(r"\toprule", header, r"\midrule", *rows, r"\bottomrule"),
                r"\end{tabular}}",
                r"\end{table}",
            ]
        return "\n".join(lines) + "\n"

    @cached_property
    def charts(self) -> dict[str, Chart]:
        main, reference, models = self.terms.main, self.record.reference, self.record.models
        rows = [
            estimate.to_json() | {"name": name, "verdict": words.verdict(models[name], main)}
            for name in words.ranked(self.record, main)
            if (estimate := models[name].difference.get(main)) and estimate.value is not None
        ]
        if not rows:
            return {}
        label, by_verdict = METRICS[main].label, partial(keyed, "verdict")
        drawing = whiskers(
            rows,
            number("value", f"Difference in {label}", padding=12),
            tips(name="Model", value="Difference|+.3f", low="From|+.3f", high="To|+.3f"),
            [guide("x", 0)],
            color=by_verdict({words.BETTER: BLUE, words.UNCLEAR: GREY, words.WORSE: RED}),
            shape=by_verdict(
                {words.BETTER: "triangle-up", words.UNCLEAR: "circle", words.WORSE: "triangle-down"}
            ),
        )
        caption = f"With paired 95% intervals. Left of the dotted line is worse than {reference}."
        return {"differences": Chart(f"{label} of each model, less that of {reference}", caption, drawing)}

    @cached_property
    def html(self) -> str:
        return render(
            "templates/comparison.html",
            self.charts,
            r=self.shown,
            words=words,
            change=change,
            terms=self.terms,
            deviations=self._deviations,
        )

    def __repr__(self) -> str:
        blocks = [
            fill(words.headline(self.record, self.terms.main).replace("`", ""), 100, break_on_hyphens=False)
        ]
        for caption, table in self.tables.items():
            first, *widths = (max(map(len, column)) for column in zip(*table, strict=True))
            lines = ("  ".join([name.ljust(first), *map(str.rjust, cells, widths)]) for name, *cells in table)
            blocks.append("\n".join([fill(caption, 100), *lines]))
        return "\n\n".join(blocks + [fill(text, 100) for text in words.cautions(self.shown)])
