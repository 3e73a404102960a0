"""The two stages of training, in steps that can be stored and resumed. Only torch and numpy."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
import torch

from gridward.arrays import Singles
from gridward.errors import InvalidInputError, NumericalError
from gridward.longterm.autoencoder import WINDOWS_AT_ONCE, Autoencoder
from gridward.longterm.config import TrainingConfig
from gridward.networks import initialised


@dataclass(frozen=True, eq=False)
class Checkpoint:
    """Training after some number of epochs."""

    FORMAT: ClassVar[str] = "training checkpoint"
    FORMAT_VERSION: ClassVar[int] = 1

    losses: tuple[float, ...]
    """The mean residual in each epoch so far."""
    weights: dict[str, Singles]
    optimizer: tuple[dict[str, Singles], ...]
    """Adam's state for each parameter."""
    device: str


class Trainer:
    """Trains an autoencoder on scaled secure windows, on a GPU if this process can see one."""

    def __init__(self, inputs: Singles, config: TrainingConfig) -> None:
        if len(inputs) <= config.neighbours:
            raise InvalidInputError(
                f"{config.neighbours} neighbours need more than {len(inputs)} training windows",
                "neighbours",
            )
        self._config = config
        self._device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self._inputs = torch.tensor(inputs, device=self._device)

    def train(self, until_epoch: int, checkpoint: Checkpoint | None = None) -> Checkpoint:
        """Go on from a checkpoint, or start. Pauses do not change the result."""
        network, optimizer = self._restore(checkpoint)
        losses = list(checkpoint.losses if checkpoint else ())
        for epoch in range(len(losses), until_epoch):
            losses.append(self._run_epoch(network, optimizer, epoch))
            if not np.isfinite(losses[-1]):
                raise NumericalError(f"training diverged in epoch {epoch + 1}; lower learning_rate")
        self._remember_secure_latents(network)
        moments = tuple(
            {name: value.cpu().numpy() for name, value in optimizer.state[parameter].items()}
            for parameter in network.parameters()
        )
        return Checkpoint(tuple(losses), network.weights(), moments, self._device.type)

    def _restore(self, checkpoint: Checkpoint | None) -> tuple[Autoencoder, torch.optim.Adam]:
        count, frames, channels = self._inputs.shape
        network = Autoencoder(self._config, frames, channels, count)
        initialised(network, torch.Generator().manual_seed(self._config.seed)).to(self._device)
        optimizer = torch.optim.Adam(network.parameters(), self._config.learning_rate, fused=True)
        if checkpoint:
            network.load_weights(checkpoint.weights)
            state = {
                index: {name: torch.tensor(value) for name, value in moments.items()}
                for index, moments in enumerate(checkpoint.optimizer)
            }
            optimizer.load_state_dict(optimizer.state_dict() | {"state": state})
        return network, optimizer

    def _run_epoch(self, network: Autoencoder, optimizer: torch.optim.Adam, epoch: int) -> float:
        tuning = epoch >= self._config.epochs
        if tuning:
            self._remember_secure_latents(network)
        order = np.random.default_rng([self._config.seed, epoch]).permutation(len(self._inputs))
        generator = torch.Generator().manual_seed(epoch)
        total = torch.zeros((), device=self._device)
        for rows in torch.as_tensor(order, device=self._device).split(self._config.batch_size):
            loss = network.loss(self._inputs[rows], rows if tuning else None, generator)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            total += loss.detach() * len(rows)
        return total.item() / len(order)

    @torch.no_grad()
    def _remember_secure_latents(self, network: Autoencoder) -> None:
        batches = self._inputs.split(WINDOWS_AT_ONCE)
        network.secure_latents = torch.cat([network.encode(batch) for batch in batches])
