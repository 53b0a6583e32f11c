"""How often a profile flags equal hospitals, and finds a worse one. Simulated, with true expected values."""

import numpy as np

from decursus.evaluation.evidence.held_out import Amounts, HeldOut
from decursus.evaluation.evidence.profile import profile

PATIENTS_EACH, WORSE, HOSPITALS_IN_ALL = 400, 1.5, 1_600


def verdicts(random: np.random.Generator, hospitals: int, spread: float, deaths: bool) -> list[str]:
    """The first hospital is the worse one."""
    rows = np.arange(hospitals * PATIENTS_EACH)
    hospital = random.integers(hospitals, size=len(rows))
    factors = np.append(WORSE, random.lognormal(0, spread, hospitals - 1))
    expected = random.uniform(0.02, 0.4, len(rows)) * (1 if deaths else 20)
    truth = expected * factors[hospital]
    observed = 1.0 * random.binomial(1, truth) if deaths else truth * random.lognormal(-0.32, 0.8, len(rows))

    def amounts(places: np.ndarray) -> Amounts:
        return Amounts(observed[places], expected[places], np.ones(len(places)), places)

    held = HeldOut(rows, observed > 0, deaths, "", expected, None, None, amounts, 0)  # type: ignore[arg-type]
    lines = profile(held, "hospital", hospital.astype(str).astype(object), rows).profile
    return [line.verdict for line in lines]


if __name__ == "__main__":
    random = np.random.default_rng(0)
    for hospitals, spread in ((8, 0), (40, 0), (8, 0.1), (40, 0.1)):
        for deaths in (True, False):
            found = np.array(
                [verdicts(random, hospitals, spread, deaths) for _ in range(HOSPITALS_IN_ALL // hospitals)]
            )
            print(
                f"{hospitals} hospitals, spread {spread}, {'deaths' if deaths else 'bed-days'}: "
                f"{np.mean(found[:, 1:] != 'as expected'):.1%} of the others flagged, "
                f"the worse one found in {np.mean(found[:, 0] == 'higher'):.0%}"
            )
