"""Boosted trees through LightGBM, on one thread, saved as LightGBM's own text."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import lightgbm
import numpy as np

from decursus.arrays import Array, Flags, Floats
from decursus.jobs import stop_if_cancelled

_SETTINGS: dict[str, Any] = {
    "objective": "binary",
    "learning_rate": 0.045,
    "num_leaves": 40,
    "lambda_l2": 30,
    "max_bin": 31,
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


class BoostedTrees:
    def __init__(self, text: Array) -> None:
        self.text = text  # UTF-8 bytes, so that it is saved like any other array

    @cached_property
    def _booster(self) -> lightgbm.Booster:
        return lightgbm.Booster(model_str=self.text.tobytes().decode())

    def predict(self, features: Floats) -> Floats:
        """Raw scores: log odds, for a binary objective."""
        return np.asarray(self._booster.predict(features, raw_score=True, num_threads=1))


class TrainingTable:
    """A table that is binned once for any number of fits. `settings` are LightGBM's."""

    def __init__(
        self, features: Floats, targets: Floats, categorical: Sequence[int] = (), **settings: Any
    ) -> None:
        rows, columns = features.shape
        sized: dict[str, Any] = {
            "min_data_in_leaf": int(np.clip(rows // 50, 3, 12)),
            "feature_fraction": min(1, max(0.04, 24 / columns)),
        }
        self._settings = _SETTINGS | sized | settings
        self._data = lightgbm.Dataset(
            features, targets, categorical_feature=list(categorical), params=self._settings
        ).construct()

    def stopped_on(self, features: Floats, targets: Floats, seed: int) -> BoostedTrees:
        """Learns from the whole table until the loss on these other rows no longer falls."""
        return self._boost(self._data, self._data.create_valid(features, targets), seed=seed)

    def without(self, held: Flags, seed: int, **settings: Any) -> BoostedTrees:
        """Learns from the rest of the table until the loss on the held rows no longer falls."""
        train, stop = (self._data.subset(np.flatnonzero(rows).tolist()) for rows in (~held, held))
        return self._boost(train, stop, seed=seed, **settings)

    def _boost(self, train: lightgbm.Dataset, stop: lightgbm.Dataset, **settings: Any) -> BoostedTrees:
        settings = self._settings | settings
        patience = round(_PATIENCE / settings["learning_rate"])
        booster = lightgbm.train(
            settings,
            train,
            _MOST_ROUNDS,
            valid_sets=[stop],
            keep_training_booster=True,
            callbacks=[lightgbm.early_stopping(patience, verbose=False), lambda _: stop_if_cancelled()],
        )
        return BoostedTrees(np.frombuffer(booster.model_to_string().encode(), np.uint8))
