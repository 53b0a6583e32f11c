"""A training step and a prediction for 256 PhysioNet 2012 patients, beside PyHealth's ConCare.

    python benchmarks/concare_step.py [cpu|cuda]

Both have hidden size 32, four heads, the decorrelation loss and Adam, on one thread. Our time includes
building the batch from raw records, with no variables dropped; PyHealth's grid is built beforehand.
"""

import sys
from functools import partial

# ruff: noqa: E402
from timing import best_of, one_thread, print_table

one_thread()

import numpy as np
from pyhealth_peer import step_and_prediction

from decursus.learners.intervals import Intervals
from decursus.learners.learner import Lesson
from decursus.learners.network.batching import Batcher
from decursus.learners.network.objective import Objective
from decursus.learners.network.optimiser import Optimiser
from decursus.learners.recipes import filled
from decursus.networks.kernels.workspace import computing
from decursus.study.schema import ModelSettings

ROWS = np.arange(256)


def ours(cohort, batcher, device, rows=ROWS):
    settings = filled(ModelSettings(name="concare-net", recipe="paper", device=device))
    objective = Objective(
        batcher, cohort, Lesson(rows, rows, Intervals.at_horizons(cohort.horizons), settings, 0)
    )
    pupil, shares = objective.pupil, np.full(len(rows), 1 / len(rows), np.float32)
    optimiser = Optimiser(pupil.weights, 1e-3, 0)

    def step():
        objective.backpropagate(rows, objective.trials(rows, shares), optimiser.add)
        optimiser.step()

    return step, lambda: batcher.in_pieces(partial(pupil.logits, pupil.weights), cohort, rows)


def rows(cohort, device):
    batchers = {
        "tuned": Batcher.fitted(cohort, ROWS, rich=True),
        "paper": Batcher.fitted(cohort, ROWS, rich=False),
    }
    given = batchers["paper"].batch(cohort, ROWS), batchers["paper"].series.hours[0], cohort.labels[ROWS]
    with computing():
        own = {name: [best_of(work, 30) for work in ours(cohort, b, device)] for name, b in batchers.items()}
    for channels, masks in ((74, True), (37, False)):
        peer = [best_of(work, 5) for work in step_and_prediction(*given, masks, device)]
        for recipe, seconds in own.items():
            for job, we, they in zip(("step", "prediction"), seconds, peer, strict=True):
                yield (
                    f"{job}, {recipe} inputs",
                    f"PyHealth, {channels} channels",
                    we * 1e3,
                    they * 1e3,
                    they / we,
                )


def main(cohort, device):
    print_table(["ConCare", "Peer", "Ours (ms)", "Peer (ms)", "Ratio"], rows(cohort, device))


if __name__ == "__main__":
    from public_studies import public_study

    from decursus import Cohort

    main(Cohort.from_study(public_study("physionet2012")), sys.argv[1] if len(sys.argv) > 1 else "cpu")
