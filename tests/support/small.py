"""Settings that make a study take about a second."""

from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import DatasetSpec

SMALL_SPEC = DatasetSpec(directions=30, windows_per_direction=12, window_frames=8, seed=1)
SMALL_CONFIG = TrainingConfig(epochs=8, tuning_epochs=2, batch_size=16)
