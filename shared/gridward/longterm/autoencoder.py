"""The LSTM autoencoder with feature moving. This needs only torch and numpy."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from gridward.arrays import Singles
from gridward.longterm.config import TrainingConfig

WINDOWS_AT_ONCE = 256


class Autoencoder(nn.Module):
    """LSTM and dense layers down to a latent vector; dense layers and an LSTM back up."""

    secure_latents: Tensor
    """The latent vectors of the training windows."""

    def __init__(self, config: TrainingConfig, frames: int, channels: int, secure: int) -> None:
        super().__init__()
        self.config = config
        hidden, layers, latent = config.hidden_size, config.lstm_layers, config.encoder_units[-1]
        self.encoder_lstm = nn.LSTM(channels, hidden, layers, batch_first=True)
        self.encoder_dense = _dense([hidden, *config.encoder_units])
        self.decoder_dense = _dense([latent, *config.decoder_units, frames])
        self.decoder_lstm = nn.LSTM(1, hidden, layers, batch_first=True)
        self.readout = nn.Linear(hidden, channels)
        self.register_buffer("secure_latents", torch.zeros(secure, latent))

    def initialise(self, generator: torch.Generator) -> None:
        """Xavier weights and zero biases."""
        for parameter in self.parameters():
            if parameter.dim() > 1:
                nn.init.xavier_uniform_(parameter, generator=generator)
            else:
                nn.init.zeros_(parameter)

    def encode(self, windows: Tensor) -> Tensor:
        """One latent vector for each window."""
        latent: Tensor = self.encoder_dense(self.encoder_lstm(windows)[0][:, -1])
        return latent

    def move(self, latent: Tensor, own_rows: Tensor | None = None) -> Tensor:
        """Equations 7 to 10: v' = alpha c + (1 - alpha) v.

        c is the mean of the K secure vectors of greatest cosine similarity to v, weighted by the
        softmax of that similarity. A training window is not its own neighbour.
        """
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
        rebuilt: Tensor = self.readout(self.decoder_lstm(self.decoder_dense(latent)[..., None])[0])
        return (rebuilt - windows).square().mean((1, 2)).sqrt()

    def weights(self) -> dict[str, Singles]:
        """A copy of everything learnt."""
        return {name: value.cpu().numpy().copy() for name, value in self.state_dict().items()}

    def load_weights(self, weights: Mapping[str, Singles]) -> None:
        """Restore what `weights` gave."""
        self.load_state_dict({name: torch.tensor(value) for name, value in weights.items()})


def _dense(widths: Sequence[int]) -> nn.Sequential:
    layers: list[nn.Module] = []
    for inputs, outputs in pairwise(widths):
        layers += [nn.Linear(inputs, outputs), nn.Tanh()]
    return nn.Sequential(*layers[:-1])
