"""IEEEG1: the 1981 IEEE steam turbine and governor, on one shaft."""

from collections.abc import Mapping

from gridward.arrays import Bools, Floats
from gridward.dynamics.models.blocks import clip, lag, lead_lag
from gridward.dynamics.models.device import (
    NOT_NEGATIVE,
    POSITIVE,
    Governor,
    Limit,
    parameter,
    state,
)


class Ieeeg1(Governor):
    """A rate-limited valve feeds four stages in a row, with shares k1, k3, k5 and k7."""

    NAME = "IEEEG1"
    DYR = """second_bus second_unit k t1_s t2_s t3_s uo_per_s uc_per_s pmax_pu pmin_pu
        t4_s k1 k2 t5_s k3 k4 t6_s k5 k6 t7_s k7 k8"""
    LIMITS = (
        Limit("pmin_pu", "pmax_pu", "valve"),
        Limit("uc_per_s", "uo_per_s", "rate.valve"),
    )
    k: float = parameter(NOT_NEGATIVE)
    """One over the droop."""
    t1_s: float = parameter(NOT_NEGATIVE, 0.0)
    t2_s: float = parameter(NOT_NEGATIVE, 0.0)
    t3_s: float = parameter(POSITIVE)
    uo_per_s: float = parameter()
    """The fastest opening."""
    uc_per_s: float = parameter()
    """The fastest closing, which is negative."""
    pmax_pu: float = parameter()
    pmin_pu: float = parameter()
    t4_s: float = parameter(NOT_NEGATIVE)
    k1: float = parameter()
    t5_s: float = parameter(NOT_NEGATIVE, 0.0)
    k3: float = parameter(default=0.0)
    t6_s: float = parameter(NOT_NEGATIVE, 0.0)
    k5: float = parameter(default=0.0)
    t7_s: float = parameter(NOT_NEGATIVE, 0.0)
    k7: float = parameter(default=0.0)
    lagged_speed: float = state()
    valve: float = state()
    first: float = state()
    second: float = state()
    third: float = state()
    fourth: float = state()

    @staticmethod
    def requirements(given: Mapping[str, Floats]) -> dict[str, Bools]:
        total = given["k1"] + given["k3"] + given["k5"] + given["k7"]
        return {"k1, k3, k5 and k7 must add up to more than 0": total > 0}

    @staticmethod
    def variant(record: Mapping[str, float], bus: int) -> str:
        return "a second shaft" if record["second_bus"] else ""

    def start(self) -> None:
        self.reference = self.mechanical_power / (self.k1 + self.k3 + self.k5 + self.k7)
        self.valve = self.first = self.second = self.third = self.fourth = self.reference

    def respond(self) -> None:
        speed, self.rate.lagged_speed = lead_lag(
            self.lagged_speed, self.speed_error, self.t2_s, self.t1_s
        )
        self.valve = clip(self.valve, self.pmin_pu, self.pmax_pu)
        opening = (self.reference - self.k * speed - self.valve) / self.t3_s
        self.rate.valve = clip(opening, self.uc_per_s, self.uo_per_s)
        self.first, self.rate.first = lag(self.first, self.valve, self.t4_s)
        self.second, self.rate.second = lag(self.second, self.first, self.t5_s)
        self.third, self.rate.third = lag(self.third, self.second, self.t6_s)
        self.fourth, self.rate.fourth = lag(self.fourth, self.third, self.t7_s)
        early = self.k1 * self.first + self.k3 * self.second
        self.mechanical_power = early + self.k5 * self.third + self.k7 * self.fourth
