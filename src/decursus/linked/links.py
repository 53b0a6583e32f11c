"""A table of stays with all that a study links to it."""

from collections.abc import Sequence

from decursus.arrays import Floats
from decursus.linked.added_columns import AddedColumns
from decursus.linked.inclusion import Inclusion
from decursus.linked.timeline import StayColumns, Timeline
from decursus.study.schema import CodeTable, LinkedStays
from decursus.tables.rows import Rows


class Links:
    """A stay that `include` rules out is still an earlier stay to those after it."""

    def __init__(
        self,
        rows: Rows,
        columns: StayColumns,
        settings: LinkedStays,
        codes: Sequence[CodeTable],
        is_fitted: bool,
        lead: Floats | float = 0,
        accepted: Sequence[str] = (),
    ) -> None:
        """`lead` is the milliseconds from each stay's start to its first prediction.

        `accepted` is the study's `accept_shift`.
        """
        self.timeline = Timeline(rows, columns)
        self.added = AddedColumns(self.timeline, settings, codes, is_fitted, lead, accepted)
        self.inclusion = Inclusion(rows, settings, self.added)
