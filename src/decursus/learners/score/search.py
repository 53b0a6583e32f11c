"""Chooses a few yes-or-no items, and whole points for them, by the loss of a logistic regression."""

from typing import NamedTuple, Self

import numpy as np

from decursus.arrays import Flags, Floats, Ints
from decursus.special import expit

MOST_POINTS = 5
_RIDGE = 5.0  # on an item's log odds, so that a rare item cannot win by luck
_TRIED = 4  # the most promising items, which are fitted in full at each step
_MOST_ROUNDS = 5
_CLEARLY = 1e-3  # the least fall in the summed loss that counts as one


class Points(NamedTuple):
    items: list[int]
    points: Ints
    log_odds: float  # of one point


class _Groups(NamedTuple):
    """Rows that meet the same items are one group, so that a fit costs little however many rows there are."""

    design: Floats  # [group, 1 + item], with ones first
    weights: Floats
    events: Floats

    def of_totals(self, points: Ints) -> Self:
        return self._replace(design=np.column_stack([self.design[:, 0], self.design[:, 1:] @ points]))

    def fit(self, ridge: Floats) -> tuple[float, Floats]:
        """The penalised loss, and the intercept and slopes. A Newton step that overshoots is halved."""
        ridge = np.append(1e-6, ridge)

        def loss_of(line: Floats) -> float:
            logits = self.design @ line
            return float(self.weights @ np.logaddexp(0, logits) - self.events @ logits + ridge @ line**2 / 2)

        line = np.zeros(len(ridge))
        line[0] = np.log((self.events.sum() + 0.05) / (self.weights.sum() - self.events.sum() + 0.05))
        loss = loss_of(line)
        for _ in range(50):
            chances = expit(self.design @ line)
            gradient = (self.weights * chances - self.events) @ self.design + ridge * line
            curvature = (self.design.T * (self.weights * chances * (1 - chances))) @ self.design
            step = np.linalg.solve(curvature + np.diag(ridge), gradient)
            if step @ gradient < _CLEARLY / 100:
                break
            while (lower := loss_of(line - step)) > loss:
                step /= 2
            line, loss = line - step, lower
        return loss, line


class _Choice(NamedTuple):
    loss: float
    items: list[int]
    line: Floats


class _Search:
    def __init__(self, met: Flags, labels: Flags, weights: Floats) -> None:
        self._met, self._weights, self._events = met.astype(np.float32), weights, weights * labels

    def groups(self, items: list[int]) -> _Groups:
        bits = 1 << np.arange(len(items))
        codes = (bits.astype(np.float32) @ self._met[items]).astype(np.intp)  # exact for up to 24 items
        patterns = np.flatnonzero(np.bincount(codes))
        design = np.column_stack([np.ones(len(patterns)), (patterns[:, None] & bits) > 0])
        weights, events = (
            np.bincount(codes, own)[patterns].astype(float) for own in (self._weights, self._events)
        )
        return _Groups(design, weights, events)

    def fitted(self, items: list[int]) -> _Choice:
        loss, line = self.groups(items).fit(np.full(len(items), _RIDGE))
        return _Choice(loss, items, line)

    def extended(self, choice: _Choice) -> _Choice:
        """With the best further item. A score test, which allows for the chosen ones, ranks all at once."""
        design = np.vstack([np.ones(len(self._weights)), self._met[choice.items]])
        chances = expit(choice.line @ design)
        weighted = design * (self._weights * chances * (1 - chances))
        sums = self._met @ np.vstack([self._events - self._weights * chances, weighted], dtype=np.float32).T
        slopes, overlaps = sums[:, 0], sums[:, 1:]
        curvature = weighted @ design.T + np.diag([1e-6] + [_RIDGE] * len(choice.items))
        unexplained = overlaps[:, 0] - (overlaps @ np.linalg.inv(curvature) * overlaps).sum(1)
        order = np.argsort(-(slopes**2) / (unexplained.clip(0) + _RIDGE), kind="stable")
        tried = order[~np.isin(order, choice.items)][:_TRIED].tolist()
        return min((self.fitted([*choice.items, item]) for item in tried), key=lambda one: one.loss)

    def swapped(self, choice: _Choice) -> _Choice:
        """Each item in turn gives way to a better one, until none does."""
        for _ in range(_MOST_ROUNDS):
            before = choice
            for item in before.items:
                other = self.extended(self.fitted([own for own in choice.items if own != item]))
                if other.loss < choice.loss - _CLEARLY:
                    choice = other
            if choice is before:
                break
        return choice


def choose_points(met: Flags, labels: Flags, weights: Floats, most_items: int) -> Points:
    """`met[item, row]` has at least one item. The weights sum to about the number of independent rows."""
    search = _Search(met, labels, weights)
    luck = np.log(len(met)) / 2  # an item must gain more than a useless one of so many readily does
    choice = search.extended(search.fitted([]))
    while len(choice.items) < min(most_items, len(met)):
        longer = search.extended(choice)
        if longer.loss > choice.loss - luck:
            break
        choice = longer
    choice = search.swapped(choice)
    points, log_odds = _whole_points(search.groups(choice.items), choice.line[1:])
    return Points(np.array(choice.items)[points != 0].tolist(), points[points != 0], log_odds)


def _whole_points(groups: _Groups, slopes: Floats) -> tuple[Ints, float]:
    """The best rounding of any multiple of the slopes, then improved by a point at a time."""

    def fit(points: Ints) -> tuple[float, Floats]:
        return groups.of_totals(points).fit(np.array([_RIDGE * (points @ points)]))

    def best(tries: Floats) -> Ints:
        whole = np.unique(tries.round().clip(-MOST_POINTS, MOST_POINTS).astype(np.int64), axis=0)
        return min(whole[whole.any(1)], key=lambda points: fit(points)[0])

    shape = slopes / np.abs(slopes).max() if slopes.any() else np.ones(len(slopes))
    points = best(np.outer(np.arange(1, 2 * MOST_POINTS, 0.25), shape))
    moves = np.vstack([np.zeros(len(slopes)), np.eye(len(slopes)), -np.eye(len(slopes))])
    while fit(moved := best(points + moves))[0] < fit(points)[0] - _CLEARLY:
        points = moved
    points //= np.gcd.reduce(points)
    log_odds = float(fit(points)[1][1])
    return (points if log_odds >= 0 else -points), abs(log_odds)
