"""What every network reads: some subjects' ragged series, and the points at which to predict them."""

from typing import NamedTuple

from decursus.arrays import Floats, Ints


class Batch(NamedTuple):
    """Records are ordered by variable, subject and time; points by subject and time."""

    inputs: Floats  # float32 [record, feature]; feature 0 is the scaled value
    times: Floats  # float64 [record], in units of the training data's time scale
    offsets: Ints  # int64 [variable * subject + 1]: where each series starts
    point_offsets: Ints  # int64 [subject + 1]: where each subject's points start
    point_times: Floats  # float64 [point]
    seen: Ints  # int64 [variable, point]: how many records of its series the point may see
    latest: Floats  # float64 [point]: the time of the latest record that it sees, of any variable
    baseline: Floats  # float32 [point, encoded column]
    marks: Floats  # float32 [variable, point, mark]: how its series stands; mark 0 is 1 if it sees no record

    @property
    def variables(self) -> int:
        return self.seen.shape[0]

    @property
    def subjects(self) -> int:
        return len(self.point_offsets) - 1

    @property
    def points(self) -> int:
        return len(self.point_times)


class Shape(NamedTuple):
    """The sizes that a network is built for."""

    variables: int
    features: int
    baseline: int
    hidden: int
    heads: int
    marks: int = 1
    scores: int = 1  # that it gives for each point
