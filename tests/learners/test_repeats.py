"""Reading a repeated series once must change no prediction."""

from dataclasses import replace

import numpy as np
import polars as pl
from small_studies import study, ward

import decursus as dc
from decursus.learners.network.repeats import find_repeats
from decursus.risk.explain.usual import BesideUsual


def test_copies_of_a_patient_are_predicted_as_if_they_were_strangers():
    measurements, stays = ward()
    run = dc.fit(study(measurements, stays, model={"name": "concare", "members": 1, "epochs": 2}), jobs=1)
    # Without a creatinine, the usual patient gets one at the prediction, and so a later latest record.
    fewer = measurements.filter((pl.col("test") != "creatinine") | (pl.col("id") > "s010"))
    data = run.predictor.data(run.study_for(measurements=fewer, subjects=stays))
    beside = BesideUsual(data, np.arange(40))
    copies = beside.changed(*np.nonzero(np.ones((40, len(beside.inputs)))))
    rows, strangers = np.arange(len(copies)), replace(copies, ids=np.arange(len(copies)).astype(str))
    assert find_repeats(strangers, rows) is None
    assert 0.2 < np.mean(~find_repeats(copies, rows).is_new) < 0.5
    model = run.predictor.model
    np.testing.assert_allclose(model.logits(copies, rows), model.logits(strangers, rows), atol=1e-6)
