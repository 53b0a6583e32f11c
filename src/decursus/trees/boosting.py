"""Fitting boosted trees with LightGBM, on one thread."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np

from decursus.arrays import Flags, Floats
from decursus.running.jobs import stop_if_cancelled
from decursus.trees.forest import Forest
from decursus.trees.hazard_loss import HazardLoss

_SETTINGS: dict[str, Any] = {
    "learning_rate": 0.06,
    "num_leaves": 16,
    "lambda_l2": 100,
    "max_bin": 63,
    "bin_construct_sample_cnt": 2000,
    "enable_bundle": False,
    "extra_trees": True,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "verbose": -1,
}
_MOST_ROUNDS = 1500
_PATIENCE = 2.7  # rounds times the learning rate


class TrainingTable:
    """A table that is binned once for any number of fits. `settings` are LightGBM's."""

    def __init__(
        self, features: Floats, targets: Floats, categorical: Sequence[int] = (), **settings: Any
    ) -> None:
        rows, columns = features.shape
        sized: dict[str, Any] = {
            "min_data_in_leaf": int(np.clip(rows // 50, 3, 6)),
            "feature_fraction": min(1, max(0.1, 16 / columns)),
        }
        self._settings = _SETTINGS | sized | settings
        # As a setting, since LightGBM 4.5 cannot train on a binned table that got them as an argument.
        self._settings["categorical_column"] = list(categorical)
        self._data = lightgbm.Dataset(features, targets, params=self._settings).construct()

    def stopped_on(self, features: Floats, loss: HazardLoss, seed: int) -> Forest:
        """Learns from the whole table until the loss on these other rows no longer falls."""
        return self._boost(
            self._data, self._data.create_valid(features, np.zeros(len(features))), loss, seed=seed
        )

    def without(self, held: Flags, seed: int, loss: HazardLoss | None = None, **settings: Any) -> Forest:
        """Learns from the rest of the table until the loss on the held rows no longer falls.

        With no `loss`, it learns the table's targets by LightGBM's `objective`.
        """
        train, stop = (self._data.subset(np.flatnonzero(rows).tolist()) for rows in (~held, held))
        return self._boost(train, stop, loss, seed=seed, **settings)

    def _boost(
        self, train: lightgbm.Dataset, stop: lightgbm.Dataset, loss: HazardLoss | None, **settings: Any
    ) -> Forest:
        settings, judge = self._settings | settings, None
        if loss is not None:
            settings |= {"objective": lambda scores, _: loss.slopes(scores), "metric": "None"}
            judge = [lambda scores, _: ("loss", loss.stopping(scores), False)]
        patience = round(_PATIENCE / settings["learning_rate"])
        booster = lightgbm.train(
            settings,
            train,
            _MOST_ROUNDS,
            valid_sets=[stop],
            feval=judge,  # type: ignore[arg-type]
            keep_training_booster=True,
            callbacks=[lightgbm.early_stopping(patience, verbose=False), lambda _: stop_if_cancelled()],
        )
        return Forest.from_lightgbm(booster.model_to_string())
