"""A channel map as one sparse matrix, from a source's channels to points in per unit."""

import math
from collections.abc import Sequence

import numpy as np
from scipy import sparse

from gridward.arrays import Bools, Complexes, SingleComplexes
from gridward.errors import InvalidInputError
from gridward.pmu.readings import Point, Role
from gridward.pmu.recording import Channel, Phase
from gridward.pmu.ties import AMPERES, Tie

TO_POSITIVE_SEQUENCE = np.exp(2j * np.pi / 3 * np.arange(3)) / 3
# No fault gives more negative sequence than positive.
BACKWARD_RATIO = 4.0
_NOISE_PU = 1e-4
_UNBALANCED = 0.1  # a phase that reads 0.7 pu gives this, and takes as much from the voltage
_LAG_DEG = {Phase.B: 120.0, Phase.C: 240.0}
_LINE_TO_LINE_LEAD_DEG = 30.0


class Scaling:
    """For one tuple of channels. A point with an absent channel is NaN."""

    def __init__(
        self,
        ties: Sequence[Tie],
        points: Sequence[Point],
        bases_kv: Sequence[float],
        base_mva: float,
        channels: tuple[Channel, ...],
    ) -> None:
        self.channels = channels
        column_of = {it.name: column for column, it in enumerate(channels)}
        row_of = {it: row for row, it in enumerate(points)}
        self._absent = np.zeros(len(points), bool)
        self._is_phase_voltage = np.zeros(len(channels), bool)
        rows, columns = [], []
        forward: list[complex] = []
        backward: list[complex] = []
        for tie, base_kv in zip(ties, bases_kv, strict=True):
            found = [column_of[it] for it in tie.names if it in column_of]
            if len(found) < len(tie.names):
                self._absent[row_of[tie.point]] = True
                continue
            self._is_phase_voltage[found] |= bool(tie.phases) and tie.role is Role.VOLTAGE
            gains = np.array([_gain(tie, channels[it], base_kv, base_mva) for it in found])
            rows += [row_of[tie.point]] * len(found)
            columns += found
            forward.extend(gains * (TO_POSITIVE_SEQUENCE if tie.phases else 1))
            backward.extend(gains * (TO_POSITIVE_SEQUENCE.conj() if tie.phases else 0))
        shape = (len(points), len(channels))
        self._forward, self._backward = (
            sparse.csr_array((np.array(it, complex), (rows, columns)), shape=shape)
            for it in (forward, backward)
        )
        self._backward.eliminate_zeros()

    def apply(self, phasors: SingleComplexes) -> tuple[Complexes, Bools, Bools]:
        """Frames by points: the values, whether their phases turn backward, and are unbalanced."""
        # A phase of exactly nothing is a dead input, and would read as two thirds of the voltage.
        missing = ~np.isfinite(phasors) | ((phasors == 0) & self._is_phase_voltage)
        by_channel = np.where(missing, np.nan, phasors).T.astype(complex, order="C")
        values_pu = np.asarray(self._forward @ by_channel).T
        values_pu[:, self._absent] = np.nan
        if not self._backward.nnz:
            none = np.zeros(values_pu.shape, bool)
            return values_pu, none, none
        negative_pu, positive_pu = np.abs(self._backward @ by_channel).T, np.abs(values_pu)
        return (
            values_pu,
            negative_pu > BACKWARD_RATIO * positive_pu + _NOISE_PU,
            negative_pu > _UNBALANCED * np.maximum(positive_pu, 1),
        )


def _gain(tie: Tie, channel: Channel, base_kv: float, base_mva: float) -> complex:
    if channel.phase in (Phase.NEGATIVE, Phase.ZERO):
        raise InvalidInputError(
            f"'{channel.name}' is of {channel.phase} sequence, so it cannot be {tie.point}",
            "channel",
        )
    # A voltage shows a wrong unit by its size, but a current can have any size.
    if {tie.unit, channel.unit} == set(AMPERES):
        raise InvalidInputError(
            f"'{channel.name}' is in {channel.unit} by its source, and in {tie.unit} by the map",
            "unit",
        )
    turn_deg = tie.shift_deg + 180 * tie.reversed
    if tie.phases:
        turn_deg -= _LINE_TO_LINE_LEAD_DEG * tie.line_to_line
    else:
        turn_deg += _LAG_DEG.get(channel.phase, 0.0)
    scale = tie.to_per_unit(tie.known_unit(tie.unit or channel.unit), base_kv, base_mva)
    return complex(scale * np.exp(1j * math.radians(turn_deg)))
