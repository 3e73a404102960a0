"""Settings for the autoencoder and its training, and the named presets."""

from dataclasses import dataclass, replace
from enum import StrEnum

from gridward.errors import preset_named, require_between, require_each

_MAX_WIDTH = 1024
_MAX_DEPTH = 8


class Architecture(StrEnum):
    """The autoencoders that the paper compares."""

    LSTM = "lstm"
    CNN = "cnn"
    SPARSE = "sparse"
    VARIATIONAL = "variational"


@dataclass(frozen=True)
class TrainingConfig:
    """The network, the feature moving, the two stages of training and the alarm threshold."""

    lstm_layers: int = 1
    hidden_size: int = 32
    encoder_units: tuple[int, ...] = (32, 12)
    """The last is the size of the latent vector."""
    decoder_units: tuple[int, ...] = (32,)
    """A further layer, as wide as the window is long, feeds the decoder's LSTM."""
    neighbours: int = 4
    temperature: float = 0.75
    """How far a latent vector moves towards its secure neighbours. 0 is a plain autoencoder."""
    batch_size: int = 64
    learning_rate: float = 3e-3
    epochs: int = 40
    tuning_epochs: int = 5
    """The second stage, with feature moving."""
    false_alarm_rate: float = 0.05
    """The share of secure validation windows that the threshold calls insecure."""
    seed: int = 0
    architecture: Architecture = Architecture.LSTM
    euclidean: bool = True
    """Whether neighbours are the nearest, and not the paper's most alike in direction."""
    sag_weight: float = 1.0
    jitter_weight: float = 2.0
    """Each against the residual's own weight of 1. With both at 0, it stands alone."""
    miss_rate: float = 0.05
    """The share of insecure validation windows that the regressor's threshold calls secure."""

    def __post_init__(self) -> None:
        require_between("lstm_layers", self.lstm_layers, 1, _MAX_DEPTH)
        require_between("hidden_size", self.hidden_size, 1, _MAX_WIDTH)
        for name in ("encoder_units", "decoder_units"):
            require_each(name, getattr(self, name), 1, _MAX_WIDTH, _MAX_DEPTH)
        require_between("neighbours", self.neighbours, 1, 1000)
        require_between("temperature", self.temperature, 0, 1)
        require_between("batch_size", self.batch_size, 1, 65_536)
        require_between("learning_rate", self.learning_rate, 1e-8, 1)
        require_between("epochs", self.epochs, 1, 100_000)
        require_between("tuning_epochs", self.tuning_epochs, 0, 100_000)
        require_between("false_alarm_rate", self.false_alarm_rate, 0.0001, 0.5)
        require_between("sag_weight", self.sag_weight, 0, 100)
        require_between("jitter_weight", self.jitter_weight, 0, 100)
        require_between("miss_rate", self.miss_rate, 0.0001, 0.5)
        require_between("seed", self.seed, 0, 2**63 - 1)

    @property
    def total_epochs(self) -> int:
        """Both stages."""
        return self.epochs + self.tuning_epochs


# Tables I and III of the paper. It gives no number of epochs.
_PAPER = TrainingConfig(
    lstm_layers=2,
    hidden_size=16,
    encoder_units=(16, 8, 2),
    decoder_units=(8, 16),
    neighbours=4,
    temperature=0.75,
    batch_size=10,
    learning_rate=6e-5,
    epochs=100,
    tuning_epochs=10,
    euclidean=False,
    sag_weight=0.0,
    jitter_weight=0.0,
)
DEFAULT_PRESET = "default"
PRESETS = {
    DEFAULT_PRESET: TrainingConfig(),
    "paper-case30": replace(
        _PAPER, lstm_layers=1, hidden_size=12, encoder_units=(8, 2), decoder_units=(8,)
    ),
    "paper-case57": _PAPER,
    "paper-case118": replace(
        _PAPER,
        lstm_layers=3,
        encoder_units=(16, 12, 8, 4, 2),
        decoder_units=(4, 8, 12, 16),
        learning_rate=1e-4,
    ),
    "paper-case1354": replace(
        _PAPER,
        lstm_layers=5,
        encoder_units=(32, 16, 8, 4, 2),
        decoder_units=(4, 8, 16, 32),
        batch_size=20,
        learning_rate=5e-4,
    ),
}


def preset(name: str) -> TrainingConfig:
    """The configuration of that name."""
    return preset_named(PRESETS, name)
