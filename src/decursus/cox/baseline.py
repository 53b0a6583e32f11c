"""A fitted model's cumulative hazard, and how sure it is. It is kept in logs, so that nothing overflows."""

from dataclasses import dataclass

import numpy as np

from decursus.arrays import Floats
from decursus.cox.likelihood import accumulate
from decursus.cox.risksets import Risks, RiskSets
from decursus.survival_curves import StepCurve


@dataclass(frozen=True)
class Baseline:
    """One stratum's, for terms of zero."""

    sets: RiskSets
    risks: Risks
    stratum: int

    @property
    def log_hazard(self) -> StepCurve:
        logs = np.logaddexp.accumulate(self.sets.log_hazards(self.risks, self._own)[::-1])
        return StepCurve(self.sets.times[self._own][::-1], np.append(-np.inf, logs))

    def relative_errors(self, terms: Floats, times: Floats, steps: Floats, variance: Floats) -> Floats:
        """[row, time]: the standard error of the cumulative hazard, over that hazard (Tsiatis's).

        `terms` has a line for each row, `steps` are from `Likelihood.means`, and `variance` is that of the
        coefficients. Before the first event the error is zero.
        """
        curve, own = self.log_hazard, self._own
        logs, shift = curve.values[1:], self.risks.shift[own][::-1]
        noise = np.logaddexp.accumulate(np.log(self.risks.efron[own, 2][::-1]) - 2 * shift)
        # The mean of X among those at risk, averaged over the hazard so far.
        means = steps[own][::-1] * np.exp(-shift - logs)[:, None]
        accumulate(means, np.exp(curve.values[:-1] - logs))
        reached = np.searchsorted(curve.times, times, side="right") - 1
        begun = reached[reached >= 0]
        means, weighed = means[begun], terms @ variance
        distances = (weighed * terms).sum(1)[:, None] - 2 * weighed @ means.T
        distances += (means @ variance * means).sum(1)
        errors = np.zeros((len(terms), len(times)))
        errors[:, reached >= 0] = np.sqrt(np.exp(noise - 2 * logs)[begun] + np.maximum(distances, 0))
        return errors

    @property
    def _own(self) -> slice:
        return slice(*np.searchsorted(self.sets.set_strata, [self.stratum, self.stratum + 1]))
