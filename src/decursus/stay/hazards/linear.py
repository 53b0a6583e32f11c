"""The stay model of given columns, with straight lines and proportional hazards."""

from collections.abc import Sequence

from decursus.arrays import Floats
from decursus.cox.design import Design
from decursus.cox.fit import fit_cox
from decursus.cox.likelihood import Likelihood
from decursus.cox.shrinkage import fit_shrunk
from decursus.encoding.encoding import Encoding
from decursus.stay.data.stays import Stays
from decursus.stay.hazards.column_fits import require_discharges
from decursus.stay.hazards.model import Hazard, StayModel
from decursus.stay.hazards.timeline import on_grid, risk_sets

_SLIGHT_RIDGE = 0.1  # keeps a coefficient finite where a column separates the stays, and moves no other


def fit_linear(stays: Stays, columns: Sequence[str]) -> StayModel:
    """The paper's model. Columns that cannot be used are left out."""
    require_discharges(stays)
    stays, encoding = on_grid(stays), Encoding.fit(stays.select(columns).columns, patients=stays.patients)
    encoding = encoding.select(name for name in columns if name in encoding.kinds)
    design = encoding.design(stays.columns)
    discharge = fit_cox(design, risk_sets(stays, stays.discharged), _SLIGHT_RIDGE, tolerance=1e-6)
    return with_deaths(encoding, design, stays, discharge.coefficients)


def with_deaths(encoding: Encoding, design: Design, stays: Stays, discharge: Floats) -> StayModel:
    """Completes a model from its coefficients of discharge. Deaths are often few, so theirs are shrunk."""
    hazards = [Hazard(risk_sets(stays, stays.discharged), discharge, fatal=False)]
    if stays.died.any():
        dying = risk_sets(stays, stays.died)
        hazards.append(
            Hazard(dying, fit_shrunk(Likelihood(design, dying), rounds=3).coefficients, fatal=True)
        )
    return StayModel.assemble(encoding, design, stays, hazards, discharge)
