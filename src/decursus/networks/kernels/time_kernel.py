"""Equations 3 to 6 inside the series kernel: time-aware attention over the states of a group of series.

A question is one point's view of one series, and a pair is a question with one of the records that it sees.
Questions are taken several at a time, so that their queries are one matrix product and their pairs fill
whole vectors, however short the series.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from decursus.networks.kernels.simd import LANES, exp, log, product, sigmoid, tanh, total
from decursus.networks.kernels.tracing import Grid, Number, Running, smaller, span, when

TOGETHER = 24  # questions
PAIRS_AT_ONCE = 2 * LANES
POINT, MEMBER, COUNT = range(3)  # a question's fields; a member is a series' place in the group


class Scratch(NamedTuple):
    """One thread's working memory."""

    questions: Any  # int64 [point, field]
    vectors: Any  # [last state | folded query | its gradient, TOGETHER, width]
    pairs: Any  # [match | age | weight | slope in the match | slope in log beta, pair]; zeros at first


class Group(NamedTuple):
    """Some series of one variable, longest first, whose records lie step by step in rows."""

    subjects: Grid  # [member]
    firsts: Grid  # [member]: its first record in the batch
    steps: Grid  # [step + 1]: the row at which each starts, and the end
    row: Number  # where the group's rows start in a tape


class Attention:
    """Over one group's `states[row, unit]`."""

    def __init__(
        self, batch: Any, variable: Number, group: Group, states: Grid, query_key: Grid, decay: Number,
        scratch: Scratch,
    ) -> None:  # fmt: skip
        self.batch, self.variable, self.group, self.scratch = batch, variable, group, scratch
        self.states, self.query_key, self.per_decay = states.whole, query_key, 1 / decay
        self.width = self.states.lanes

    def _some_questions(self) -> Iterator[tuple[Grid, Grid, Grid, Grid]]:
        """Those that see any record, `TOGETHER` at a time, each time with room for their three vectors."""
        questions, count = self.scratch.questions.shaped(0, 3), Running(0)
        for member in span(self.group.subjects.count):
            points = self.batch.point_offsets[self.group.subjects[member] :]
            for point in span(points[0], points[1]):
                seen = self.batch.seen[self.variable, point]
                questions[count, POINT], questions[count, MEMBER], questions[count, COUNT] = (
                    point,
                    member,
                    seen,
                )
                count += smaller(seen, 1)
        vectors = self.scratch.vectors.shaped(3, TOGETHER, self.width)
        for first in span(0, count, TOGETHER):
            asked = smaller(count - first, TOGETHER)
            yield questions.part(first, asked), vectors[0, :asked], vectors[1, :asked], vectors[2, :asked]

    def _rows(self, question: Grid) -> Iterator[tuple[Number, Number]]:
        """Each step that the question sees, with its row."""
        member = question[MEMBER]
        return ((step, self.group.steps[step] + member) for step in span(question[COUNT]))

    def _last_row(self, question: Grid) -> Number:
        return self.group.steps[question[COUNT] - 1] + question[MEMBER]

    def _weigh(self, questions: Grid, lasts: Grid, queries: Grid, with_slopes: bool) -> None:
        """Each pair's weight, before it is divided by their sum; and, if asked, the slopes of its score."""
        for n in span(questions.count):
            lasts.whole[n] = self.states[self._last_row(questions[n])]
        product(queries.in_vectors(LANES), lasts, self.query_key.in_vectors(LANES))
        pairs, count = self.scratch.pairs, Running(0)
        for n in span(questions.count):
            query, latest = queries.whole[n], self.batch.latest[questions[n, POINT]]
            own, times = pairs[:, count:], self.batch.times[self.group.firsts[questions[n, MEMBER]] :]
            for step, row in self._rows(questions[n]):
                own[0, step], own[1, step] = total(query * self.states[row]), latest - times[step]
            count += questions[n, COUNT]
        matches, ages, weights, by_match, by_decay = (
            pairs[row].in_vectors(PAIRS_AT_ONCE) for row in range(5)
        )
        vectors = (count + PAIRS_AT_ONCE - 1) // PAIRS_AT_ONCE
        # Short loops overlap better in the processor than one long chain of dependent operations.
        for at in span(vectors):
            by_match[at] = sigmoid(matches[at])
        for at in span(vectors):
            by_decay[at] = 1 / log(np.e + (1 - by_match[at]) * ages[at])
        for at in span(vectors):
            weights[at] = tanh(matches[at] * by_decay[at] * self.per_decay)
        for at in span(vectors):
            score = weights[at]
            weights[at] = exp(score)
            if with_slopes:
                kept, spread, slope = by_match[at], by_decay[at], 1 - score * score
                ratio, fading = matches[at] * spread * self.per_decay, (1 - kept) * ages[at]
                by_match[at] = slope * spread * (self.per_decay + ratio * kept * fading / (np.e + fading))
                by_decay[at] = 0 - slope * ratio

    def forward(self, summaries: Grid, record_weights: Grid) -> None:
        """Adds to each question's row of `summaries`, and fills `record_weights` unless it is empty."""
        for questions, lasts, queries, _ in self._some_questions():
            self._weigh(questions, lasts, queries, with_slopes=False)
            done = Running(0)
            for n in span(questions.count):
                question, weights = questions[n], self.scratch.pairs[2, done:]
                summary, weight = Running(0, self.width), Running(0.0)
                for step, row in self._rows(question):
                    summary += self.states[row] * weights[step]
                    weight += weights[step]
                summaries.whole[question[POINT]] += summary * (1 / weight)
                with when(record_weights.count > 0):
                    for step in span(question[COUNT]):
                        record_weights[self.group.firsts[question[MEMBER]] + step] = weights[step] / weight
                done += question[COUNT]

    def backward(
        self, to_summaries: Grid, key_query: Grid, to_states: Grid, to_query_key: Grid, to_decay: Running
    ) -> None:
        """Adds to the last three, of which `to_decay` is the gradient of log beta."""
        for questions, lasts, queries, to_queries in self._some_questions():
            self._weigh(questions, lasts, queries, with_slopes=True)
            done = Running(0)
            for n in span(questions.count):
                question, query = questions[n], queries.whole[n]
                to_weights, _, weights, by_match, by_decay = (self.scratch.pairs[k, done:] for k in range(5))
                to_summary, weight, along = to_summaries.whole[question[POINT]], Running(0.0), Running(0.0)
                for step, row in self._rows(question):
                    to_weights[step] = to_weight = total(to_summary * self.states[row])
                    weight += weights[step]
                    along += weights[step] * to_weight
                share, to_query, own_decay = 1 / weight, Running(0, self.width), Running(0.0)
                for step, row in self._rows(question):
                    attention = weights[step] * share
                    to_score = attention * (to_weights[step] - along * share)
                    to_match = to_score * by_match[step]
                    own_decay += to_score * by_decay[step]
                    to_query += self.states[row] * to_match
                    to_states.whole[row] += to_summary * attention + query * to_match
                to_queries.whole[n] = to_query
                to_decay += own_decay
                done += question[COUNT]
            sums = to_query_key.in_vectors(LANES)
            product(sums, lasts.T, to_queries.in_vectors(LANES), start=sums)
            product(lasts.in_vectors(LANES), to_queries, key_query.in_vectors(LANES))
            for n in span(questions.count):
                to_states.whole[self._last_row(questions[n])] += lasts.whole[n]
