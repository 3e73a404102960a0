"""Settings that make a study take about a second."""

from gridward.longterm.config import TrainingConfig
from gridward.longterm.dataset import DatasetSpec
from gridward.shortterm.config import RecoveryConfig
from gridward.shortterm.dataset import FaultDatasetSpec

SMALL_SPEC = DatasetSpec(directions=30, windows_per_direction=12, window_frames=8, seed=1)
SMALL_CONFIG = TrainingConfig(epochs=8, tuning_epochs=2, batch_size=16)
SMALL_FAULT_SPEC = FaultDatasetSpec(faults=600, durations_s=(0.06, 0.12), horizon_s=0.2, seed=1)
SMALL_RECOVERY_CONFIG = RecoveryConfig(
    checkpoints_s=(0.1, 0.2),
    feature_counts=(24,),
    unstable_weights=(0.75,),
    gammas=(2.0,),
    trees=20,
    folds=2,
    max_layers=2,
)
