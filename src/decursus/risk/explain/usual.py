"""Patients' inputs beside a usual patient's, as `results.reasons` defines that."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.cohort.cohort import Cohort
from decursus.cohort.inputs import shown_levels
from decursus.cohort.risk_data import RiskData
from decursus.columns.drift import Distribution
from decursus.columns.scale import Quantiles
from decursus.learners.sampling import visible_only
from decursus.learners.summaries import STATISTICS, summarise
from decursus.results.reasons import (
    CLEAR,
    NEARLY_ALL,
    NOT_MEASURED,
    SMALL,
    VALUE,
    is_outside,
    least_effects,
    sides,
    written,
)
from decursus.risk.explain.other_values import with_values


class Input(NamedTuple):
    """A variable with all its series, or a baseline column."""

    name: str
    places: Ints  # among the variables and then the baseline columns


class Wording(NamedTuple):
    kind: str
    value: str | None
    usual: str | None


@dataclass(frozen=True, eq=False)
class BesideUsual:
    data: RiskData
    rows: Ints  # ascending, and no two of one subject

    @cached_property
    def own(self) -> Cohort:
        """One subject for each row, with the records that it saw."""
        return visible_only(self.data.cohort.take(self.rows))

    @cached_property
    def inputs(self) -> list[Input]:
        vocabulary, groups = self.data.vocabulary, dict[tuple[str, str], list[int]]()
        for place, one in enumerate(vocabulary.series):
            groups.setdefault((one.key, one.name.removesuffix(f" = {one.text}")), []).append(place)
        for place, column in enumerate(vocabulary.baseline, len(vocabulary.series)):
            groups["", column.input_name] = [place]
        return [Input(name, np.array(places)) for (_, name), places in groups.items()]

    @cached_property
    def usual(self) -> Cohort:
        """The same subjects with every input usual. One that should have been measured gets one record."""
        own, width = self.own, len(self.own.variables)
        values, baseline = self.usual_values[:width], self.usual_values[width:]
        kept = own.withhold(self.is_rare_event[own.series_of_records() % width])
        kept = with_values(kept, values[kept.series_of_records() % width])
        added = np.flatnonzero(self._is_missed[:, :width])
        lacks_value = np.isnan(baseline) | (np.isnan(own.baseline) & ~self._is_missed[:, width:])
        return replace(
            kept,
            values=np.insert(kept.values, kept.offsets[added], values[added % width]),
            times=np.insert(kept.times, kept.offsets[added], own.point_times[added // width]),
            offsets=kept.offsets + np.searchsorted(added, np.arange(len(kept.offsets))),
            baseline=np.where(lacks_value, own.baseline, baseline),
        )

    def changed(self, rows: Ints, inputs: Ints) -> Cohort:
        """A subject for each pair: that row's, with that one input usual."""
        own, usual, width = self.own, self.usual, len(self.own.variables)
        is_usual = self._members[inputs]
        both = replace(
            own,
            values=np.append(own.values, usual.values),
            times=np.append(own.times, usual.times),
            offsets=np.append(own.offsets[:-1], usual.offsets + len(own.values)),
        )
        series = (rows[:, None] + len(own) * is_usual[:, :width]) * width + np.arange(width)
        return replace(
            both.with_series(series.ravel()),
            ids=own.ids[rows],
            patients=own.patients[rows],
            baseline=np.where(is_usual[:, width:], usual.baseline[rows], own.baseline[rows]),
            point_subjects=np.arange(len(rows)),
            follow_up=own.follow_up.take(rows),
        )

    @cached_property
    def can_change(self) -> Flags:
        """[row, input]: it was recorded, or should have been."""
        return (~np.isnan(self._summaries[0]) | self._is_missed) @ self._members.T

    @cached_property
    def least_effects(self) -> Floats:
        """[row, input]: what it needs to be a main reason. That is infinite for one that is usual."""
        latest, lowest, highest, _ = self._summaries
        least = np.full(latest.shape, np.inf)
        for place, (kind, then) in enumerate(zip(self._kinds, self._trained, strict=True)):
            usual = self.usual_values[place]
            if kind in ("occurrence", "result"):
                least[self.is_rare_event[place] & ~np.isnan(latest[:, place]), place] = SMALL
            elif kind in ("indicator", "category"):
                least[(lowest[:, place] < usual) | (highest[:, place] > usual), place] = SMALL
            elif then.quantiles:
                was_extreme = is_outside(self._summaries[1:3, :, place], *_far_ends(then.quantiles)).any(0)
                was_unusual = was_extreme | (self._sides[3, :, place] != 0)
                least[:, place] = np.minimum(
                    least_effects(latest[:, place], then.quantiles), np.where(was_unusual, CLEAR, np.inf)
                )
        least[self._is_missed] = SMALL
        return np.column_stack([least[:, one.places].min(1) for one in self.inputs])

    def wording(self, row: int, number: int) -> Wording:
        places = self.inputs[number].places
        latest = self._summaries[0][row]
        if np.isnan(latest[places]).all():
            return Wording(NOT_MEASURED, None, None)
        place = places[~np.isnan(latest[places])][-1]  # among numbers, a result in words says more
        kind, usual = self._kinds[place], self.usual_values[place]
        if kind == "category":
            levels = shown_levels(self.own, place - len(self.own.variables))
            return Wording(VALUE, levels[int(latest[place])], None if np.isnan(usual) else levels[int(usual)])
        if kind == "indicator":
            return self._state(row, places)
        if kind in ("occurrence", "result"):
            return Wording(VALUE, self.data.vocabulary.series[place].text or "recorded", None)
        text = written(latest[place])
        if earlier := self._earlier(row, place):
            text = f"{earlier}, then {text}"
        return Wording(VALUE, text, None if np.isnan(usual) else written(usual))

    def _earlier(self, row: int, place: int) -> str:
        """What a series' earlier values add to its latest, in words."""
        if not (trained := self._trained[place].quantiles):
            return ""
        latest, *ends, mean = self._summaries[:, row, place].tolist()
        side, *_, mean_side = self._sides[:, row, place].tolist()
        if is_outside(latest, trained.low, trained.high):
            return ""
        shown = [one for one in ends if is_outside(one, *_far_ends(trained))]
        if not shown and written(latest) == written(trained.median):  # only earlier ones can have an effect
            shown = [one for one in ends if written(one) != written(latest)]
        if not shown and mean_side not in (0, side):
            return f"{written(mean, 3)} on average"
        return " to ".join(map(written, shown))

    def _state(self, row: int, places: Ints) -> Wording:
        """The latest result that was not the usual one, in the words recorded."""
        series = [self.data.vocabulary.series[place] for place in places]
        usual = next(
            (one.text for one, on in zip(series, self.usual_values[places], strict=True) if on == 1), None
        )
        usual = usual or series[-1].opposite
        subject, hours = self.data.cohort.point_subjects[self.rows[row]], self.own.point_times[row]
        assert self.data.words is not None
        texts = self.data.words.said(subject, series[0].key, hours)
        unusual = next((text for text in reversed(texts) if text != usual), texts[-1])
        return Wording(VALUE, unusual if unusual == texts[-1] else f"{unusual}, then {texts[-1]}", usual)

    @cached_property
    def _members(self) -> Flags:
        """[input, place]"""
        return np.array([np.isin(np.arange(len(self._kinds)), one.places) for one in self.inputs])

    @cached_property
    def _kinds(self) -> list[str]:
        return [one.kind for one in self.data.vocabulary.inputs]

    @property
    def _trained(self) -> tuple[Distribution, ...]:
        return self.data.vocabulary.distributions

    @cached_property
    def is_rare_event(self) -> Flags:
        """By place: whether it is something that happens, and not to most patients."""
        return np.isin(self._kinds, ("occurrence", "result")) & [one.share < 0.5 for one in self._trained]

    @cached_property
    def usual_values(self) -> Floats:
        """By place. NaN where training had too few patients to say."""
        values = np.array([np.nan if one.median is None else one.median for one in self._trained])
        for place, levels in enumerate(self.own.baseline_levels, len(self.own.variables)):
            if levels and (level := self._trained[place].level) in levels:
                values[place] = levels.index(level)
        for _, places in self.inputs:
            states = [place for place in places if self._kinds[place] == "indicator"]
            if len(states) > 1:  # exactly one holds, even where none is the most common by half
                commonest = max(states, key=lambda place: sum(self._trained[place].quantiles or ()))
                values[states] = np.equal(states, commonest)
        return values

    @cached_property
    def _is_missed(self) -> Flags:
        """[row, place]: nothing of its input was recorded, though nearly all patients have it."""
        is_expected = np.array([one.share >= NEARLY_ALL for one in self._trained]) & ~np.isnan(
            self.usual_values
        )
        has_input = ~np.isnan(self._summaries[0]) @ self._members.T
        return ~(has_input @ self._members) & is_expected

    @cached_property
    def _sides(self) -> Floats:
        """Of `_summaries`."""
        found = np.zeros(self._summaries.shape)
        for place, then in enumerate(self._trained):
            if then.quantiles:
                found[..., place] = sides(self._summaries[..., place], then.quantiles)
        return found

    @cached_property
    def _summaries(self) -> Floats:
        """[latest | lowest | highest | mean, row, place]. NaN where nothing was recorded."""
        own, wanted = self.own, np.array([STATISTICS.index(name) for name in ("last", "min", "max", "mean")])
        measured = summarise(own, np.arange(len(own)), wanted).transpose(2, 0, 1)
        return np.concatenate([measured, [own.baseline] * 4], axis=2, dtype=np.float64)


def _far_ends(trained: Quantiles) -> tuple[float, float]:
    """Among many records some are rare by chance, so an earlier one must lie beyond these to stand out."""
    return (2 * trained.low + trained.lowest) / 3, (2 * trained.high + trained.highest) / 3
