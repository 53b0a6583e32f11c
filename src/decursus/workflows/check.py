"""`decursus check`: what was understood of a study's data, before any training."""

from dataclasses import dataclass
from numbers import Integral, Real

from decursus.notices import collecting
from decursus.printable import printable
from decursus.results.check_table import CheckTable
from decursus.study.load import StudySource, load_study
from decursus.tasks.catalogue import task_of

_WIDEST_PADDED = 48


@dataclass(frozen=True, repr=False)
class Checked:
    sections: list[CheckTable]
    notices: list[str]
    warnings: list[str]

    def __repr__(self) -> str:
        return "\n\n".join(_table(section) for section in self.sections if section.rows)


def check(study: StudySource) -> Checked:
    """Reads the data as `fit` would, and raises the same errors.

    >>> import decursus as dc
    >>> from decursus.simulate.measurements import hospital
    >>> print(dc.check(hospital(150).study()))  # simulated
    Tables
    ...
    """
    loaded = load_study(study)
    task = task_of(loaded)
    with collecting() as said:
        sections = task.describe(task.prepare(loaded))
    return Checked(sections, said.notices, said.warnings)


def _table(section: CheckTable) -> str:
    rows = [
        [_text(cell) for cell in row] for row in ([section.header] if section.header else []) + section.rows
    ]
    widths = [min(max(map(len, column)), _WIDEST_PADDED) for column in zip(*rows, strict=True)]
    numeric = [any(isinstance(cell, Real) for cell in column) for column in zip(*section.rows, strict=True)]
    lines = [
        "  ".join(
            cell.rjust(width) if right else cell.ljust(width)
            for cell, width, right in zip(row, widths, numeric, strict=True)
        )
        for row in rows
    ]
    return "\n".join([section.title, *(f"  {line}".rstrip() for line in lines)])


def _text(cell: object) -> str:
    if isinstance(cell, Integral):
        return f"{int(cell):,}"
    if isinstance(cell, Real):
        return f"{float(cell):,.0f}" if abs(float(cell)) >= 1e4 else f"{float(cell):.4g}"
    return "" if cell is None else printable(str(cell))
