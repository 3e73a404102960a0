"""A trained autoencoder, ready to score windows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from gridward.arrays import Floats, Ints, Singles
from gridward.longterm.autoencoder import WINDOWS_AT_ONCE, Autoencoder
from gridward.longterm.config import TrainingConfig
from gridward.longterm.features import Scaler
from gridward.longterm.strain import Strain
from gridward.pmu.phasors import Phasors


class Reconstruction(NamedTuple):
    """One row for each window."""

    residual: Floats
    """Weighted by the detector's `Strain`."""
    latent: Singles
    moved_latent: Singles


@dataclass(frozen=True, eq=False)
class Detector:
    """Its channels, scaling and weights."""

    pmu_buses: Ints
    window_frames: int
    config: TrainingConfig
    scaler: Scaler
    weights: dict[str, Singles]
    strain: Strain | None = None

    def reconstruct(self, windows: Phasors) -> Reconstruction:
        """Encode, move and decode windows that hold this detector's PMUs, in its order."""
        network, batches = self._network, []
        with torch.inference_mode():
            for start in range(0, len(windows), WINDOWS_AT_ONCE):
                inputs = torch.from_numpy(self.scaler(windows[start : start + WINDOWS_AT_ONCE]))
                latent = network.encode(inputs)
                moved = network.move(latent)
                batches.append((network.residual(inputs, moved), latent, moved))
        residual, latents, moved_latents = map(np.concatenate, zip(*batches, strict=True))
        factor = self.strain(windows.vm_pu) if self.strain else 1.0
        return Reconstruction(factor * residual.astype(float), latents, moved_latents)

    @cached_property
    def _network(self) -> Autoencoder:
        secure = len(self.weights["secure_latents"])
        network = Autoencoder(self.config, self.window_frames, 2 * len(self.pmu_buses), secure)
        network.load_weights(self.weights)
        return network.eval()
