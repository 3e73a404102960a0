"""The margin from PMU voltages alone, learnt from simulation. It copes with one PMU lost."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from gridward.arrays import Floats, Singles
from gridward.longterm.dataset import LabelledWindows
from gridward.longterm.features import Scaler, recent
from gridward.pmu.phasors import Phasors
from gridward.thresholds import threshold_for

if TYPE_CHECKING:
    import lightgbm

MOST_LOST_PMUS = 1
_TREES = 300
_NEAR_RATIO = 0.2
_SETTINGS = {"verbose": -1, "num_threads": 1, "deterministic": True, "force_col_wise": True}
_SETTINGS |= {"max_bin": 127, "num_leaves": 31, "min_data_in_leaf": 10, "extra_trees": True}


@dataclass(frozen=True, eq=False)
class Regressor:
    """Trees learn the square root of the margin ratio, which follows the voltage near a nose."""

    booster: str
    usual_angle_deg: Singles
    insecure_up_to: float
    """A predicted ratio. It is above the criterion by as much as the stated miss rate needs."""
    error: float
    """RMS, on validation windows near the limit."""

    @classmethod
    def fit(
        cls, training: LabelledWindows, validation: LabelledWindows, miss_rate: float, seed: int
    ) -> Self:
        """Each training window is shown whole, and again with one PMU lost."""
        import lightgbm

        usual_deg, rng = Scaler.fit(training.windows).usual_angle_deg, np.random.default_rng(seed)
        whole, maimed = (
            _features(it, usual_deg)
            for it in (training.windows, less_one_pmu(training.windows, rng))
        )
        data = lightgbm.Dataset(
            np.vstack([whole, maimed]), np.tile(np.sqrt(training.margin_ratio), 2)
        )
        share = {"feature_fraction": min(0.5, 60 / whole.shape[1]), "seed": seed % 2**31}
        booster = lightgbm.train(_SETTINGS | share, data, _TREES)
        fitted = cls(booster.model_to_string(), usual_deg, 0.0, 0.0)
        ratio, near = fitted.ratio(validation.windows), validation.margin_ratio < _NEAR_RATIO
        error = float(np.sqrt(np.mean((ratio - validation.margin_ratio)[near] ** 2)))
        return replace(
            fitted, insecure_up_to=threshold_for(ratio[validation.insecure], miss_rate), error=error
        )

    def ratio(self, windows: Phasors) -> Floats:
        """Each window's margin over the base case's. A lost PMU is NaN."""
        root = self._trees.predict(_features(windows, self.usual_angle_deg), num_threads=1)
        return np.asarray(np.maximum(np.asarray(root), 0) ** 2, float)

    @cached_property
    def _trees(self) -> "lightgbm.Booster":
        import lightgbm

        return lightgbm.Booster(model_str=self.booster)


def less_one_pmu(windows: Phasors, rng: np.random.Generator) -> Phasors:
    """With one PMU's voltage NaN in each window."""
    pmus = len(windows.bus_ids)
    lost = (np.arange(pmus) == rng.integers(pmus, size=(len(windows), 1, 1))) & (pmus > 1)
    vm_pu, va_deg = (np.where(lost, np.nan, it) for it in (windows.vm_pu, windows.va_deg))
    return replace(windows, vm_pu=vm_pu, va_deg=va_deg)


def _features(windows: Phasors, usual_deg: Singles) -> Singles:
    """Angles are against their circular mean, so that no one PMU is the reference."""
    turned = np.exp(1j * np.radians(windows.va_deg - usual_deg))
    angle = np.angle(turned * np.nansum(turned, axis=-1, keepdims=True).conj())
    vm_pu, angle = recent(windows.vm_pu), recent(angle)
    ranked = [np.sort(it, axis=1)[:, :3] for it in (vm_pu, angle, -angle)]
    means = np.nanmean(vm_pu, axis=1), np.nanstd(angle, axis=1)
    return np.column_stack([vm_pu, angle, *ranked, *means]).astype(np.float32)
