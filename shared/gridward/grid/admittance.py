"""Branches as admittances."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gridward.arrays import Complexes
from gridward.grid.model import Branches

TIE_REACTANCE_PU = 1e-7
"""Stands in for any smaller impedance."""


class TwoPorts(NamedTuple):
    """Each branch's terminal currents by its terminal voltages, in per unit."""

    from_from: Complexes
    from_to: Complexes
    to_from: Complexes
    to_to: Complexes

    @classmethod
    def of(cls, branches: Branches) -> "TwoPorts":
        """A pi section behind an ideal transformer of complex ratio at the from end."""
        impedance = branches.r_pu + 1j * branches.x_pu
        is_tie = np.abs(impedance) < TIE_REACTANCE_PU
        series: NDArray[Any] = 1 / np.where(is_tie, 1j * TIE_REACTANCE_PU, impedance)
        end = series + 0.5j * branches.b_pu
        ratio = branches.tap_ratio * np.exp(1j * np.radians(branches.shift_deg))
        return cls(
            end / branches.tap_ratio**2 + branches.from_g_pu + 1j * branches.from_b_pu,
            -series / ratio.conj(),
            -series / ratio,
            end + branches.to_g_pu + 1j * branches.to_b_pu,
        )
