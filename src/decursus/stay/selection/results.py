"""How the columns were chosen, as it stands in results.json."""

from typing import Literal

from decursus.records import Record


class SizeTried(Record):
    columns: int
    score: float | None
    se: float | None
    chosen: bool


class StandIn(Record):
    column: str
    distance: float


class CandidateList(Record):
    """Of `offered` columns the phylograms kept `columns`, and forward selection chose `model` from those."""

    resampling: str
    method: str
    offered: int
    columns: list[str]
    model: list[str]
    aic: float | None


class FrontPoint(Record):
    columns: list[str]
    size: int
    """How many `columns`; in the paper recipe, how many were in the list that they were chosen from."""
    aic: float | None
    origins: list[str]
    on_front: bool
    elbow: bool
    chosen: bool
    expert: str | None


class DrawnPhylogram(Record):
    name: str
    end: Literal["short", "long"]
    fraction: int
    stays: int
    target: list[str]
    leaves: list[str]
    edges: list[tuple[int, int, float]]
    """A node, its parent and the branch's length. The first nodes are the leaves."""
    clusters: list[int]
    clades: list[int]
    beside_target: list[int] = []
    """The leaves that SM2 keeps from this tree."""
    newick: str


class MovedColumns(Record):
    fraction: int
    columns: list[str]


class PairCorrelations(Record):
    columns: list[str]
    short: float
    long: float


class Changes(Record):
    """What differs between short and long stays."""

    moved: list[MovedColumns]
    pairs: list[PairCorrelations]


class SelectionFindings(Record):
    recipe: str
    criterion: str
    selected: list[str]
    added: list[str] = []
    """The last of `selected`: those beyond the size that cross-validation chose."""
    forced: list[str]
    interactions: list[list[str]]
    frequencies: dict[str, float]
    sizes: list[SizeTried]
    stand_ins: dict[str, list[StandIn]]
    lists: list[CandidateList]
    front: list[FrontPoint]
    phylograms: list[DrawnPhylogram]
    changes: Changes
