"""The LSTM autoencoder with feature moving. This needs only torch and numpy."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn
from torch.nn import functional

from gridward.arrays import Singles
from gridward.longterm.config import Architecture, TrainingConfig
from gridward.networks import Apply, dense

WINDOWS_AT_ONCE = 256
_PENALTY = 1e-3  # on a sparse or variational latent vector


class Autoencoder(nn.Module):
    """By default, an LSTM and dense layers down to a latent vector, and the reverse back up."""

    secure_latents: Tensor
    """The latent vectors of the training windows."""

    def __init__(self, config: TrainingConfig, frames: int, channels: int, secure: int) -> None:
        super().__init__()
        self.config = config
        latent, variational = (
            config.encoder_units[-1],
            config.architecture is Architecture.VARIATIONAL,
        )
        front, back = _ENDS[config.architecture](config, frames, channels)
        units = [config.hidden_size, *config.encoder_units[:-1], latent * (1 + variational)]
        self.encoder = nn.Sequential(front, dense(units, nn.Tanh))
        self.decoder = nn.Sequential(dense([latent, *config.decoder_units, frames], nn.Tanh), back)
        self.register_buffer("secure_latents", torch.zeros(secure, latent))

    def encode(self, windows: Tensor) -> Tensor:
        """One latent vector for each window."""
        latent: Tensor = self.encoder(windows)[:, : self.config.encoder_units[-1]]
        return latent

    def loss(self, windows: Tensor, own_rows: Tensor | None, generator: torch.Generator) -> Tensor:
        """The mean residual and any penalty, with feature moving if the rows are given."""
        latent, penalty = self.encoder(windows), windows.new_zeros(())
        if self.config.architecture is Architecture.SPARSE:
            penalty = latent.abs().sum(1).mean()
        elif self.config.architecture is Architecture.VARIATIONAL:
            mean, log_variance = latent.chunk(2, 1)
            penalty = (mean.square() + log_variance.exp() - log_variance - 1).sum(1).mean() / 2
            latent = mean + (log_variance / 2).exp() * torch.randn(
                mean.shape, generator=generator
            ).to(mean.device)
        moved = latent if own_rows is None else self.move(latent, own_rows)
        return self.residual(windows, moved).mean() + _PENALTY * penalty

    def move(self, latent: Tensor, own_rows: Tensor | None = None) -> Tensor:
        """Equations 7 to 10: v' = alpha c + (1 - alpha) v.

        c is the mean of the K secure vectors most similar to v, weighted by the softmax of that
        similarity. A training window is not its own neighbour.
        """
        if self.config.euclidean:
            similarity = 2 * latent @ self.secure_latents.T - self.secure_latents.square().sum(1)
        else:
            similarity = functional.normalize(latent) @ functional.normalize(self.secure_latents).T
        if own_rows is not None:
            similarity = similarity.scatter(1, own_rows[:, None], -torch.inf)
        nearest = similarity.topk(self.config.neighbours)
        centre = (nearest.values.softmax(1)[..., None] * self.secure_latents[nearest.indices]).sum(
            1
        )
        return torch.lerp(latent, centre, self.config.temperature)

    def residual(self, windows: Tensor, latent: Tensor) -> Tensor:
        """Equation 5: the root mean square error of each window rebuilt from its latent vector."""
        rebuilt: Tensor = self.decoder(latent)
        return (rebuilt - windows).square().mean((1, 2)).sqrt()

    def weights(self) -> dict[str, Singles]:
        """A copy of everything learnt."""
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, Singles]) -> None:
        """Restore what `weights` gave."""
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def _recurrent(config: TrainingConfig, frames: int, channels: int) -> tuple[nn.Module, nn.Module]:
    first, second = (
        nn.LSTM(it, config.hidden_size, config.lstm_layers, batch_first=True)
        for it in (channels, 1)
    )
    back = [
        Apply(lambda it: it[..., None]),
        second,
        Apply(lambda it: it[0]),
        nn.Linear(config.hidden_size, channels),
    ]
    return nn.Sequential(first, Apply(lambda it: it[0][:, -1])), nn.Sequential(*back)


def _convolutional(
    config: TrainingConfig, frames: int, channels: int
) -> tuple[nn.Module, nn.Module]:
    hidden, transpose = config.hidden_size, Apply(lambda it: it.mT)
    front = [
        transpose,
        nn.Conv1d(channels, hidden, 3, padding=1),
        nn.Tanh(),
        nn.Flatten(),
        nn.Linear(frames * hidden, hidden),
    ]
    back = [
        nn.Linear(frames, frames * hidden),
        nn.Unflatten(1, (hidden, frames)),
        nn.Tanh(),
        nn.Conv1d(hidden, channels, 3, padding=1),
        transpose,
    ]
    return nn.Sequential(*front), nn.Sequential(*back)


def _flat(config: TrainingConfig, frames: int, channels: int) -> tuple[nn.Module, nn.Module]:
    front = [nn.Flatten(), nn.Linear(frames * channels, config.hidden_size), nn.Tanh()]
    back = [nn.Tanh(), nn.Linear(frames, frames * channels), nn.Unflatten(1, (frames, channels))]
    return nn.Sequential(*front), nn.Sequential(*back)


_ENDS = {
    Architecture.LSTM: _recurrent,
    Architecture.CNN: _convolutional,
    Architecture.SPARSE: _flat,
    Architecture.VARIATIONAL: _flat,
}
"""From windows to `hidden_size` numbers, and from one number a frame back to windows."""
