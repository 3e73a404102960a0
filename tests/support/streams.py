"""Readings for a monitor, and ways of spoiling them."""

from dataclasses import replace

import numpy as np

from gridward.monitoring.rehearsal import Rehearsal


def pmus_of(model, **settings):
    """The fewest that observe the grid."""
    return Rehearsal(tuple(model.detector.pmu_buses.tolist()), **settings)


def frames(readings, rows):
    return replace(readings, time_s=readings.time_s[rows], values_pu=readings.values_pu[rows])


def between(readings, start_s, end_s):
    return (readings.time_s >= start_s) & (readings.time_s < end_s)


def spoiled(readings, buses, start_s, end_s, value):
    """Those PMUs send that value for a time or, for None, repeat their last frame."""
    rows = np.flatnonzero(between(readings, start_s, end_s))
    columns = np.flatnonzero([it.bus in buses for it in readings.points])
    values_pu = readings.values_pu.copy()
    values_pu[np.ix_(rows, columns)] = values_pu[rows[0], columns] if value is None else value
    return replace(readings, values_pu=values_pu)


def joined(*parts):
    """One after the other, at 30 frames a second."""
    values_pu = np.concatenate([it.values_pu for it in parts])
    return replace(parts[0], time_s=np.arange(len(values_pu)) / 30, values_pu=values_pu)


def filtered(readings, cycles, stride):
    """From 240 frames a second, through a PMU's triangular filter of that many cycles."""
    weights = np.bartlett(4 * cycles + 1)
    windows = np.lib.stride_tricks.sliding_window_view(readings.values_pu, len(weights), axis=0)
    time_s = readings.time_s[2 * cycles : -2 * cycles : stride]
    return replace(readings, time_s=time_s, values_pu=windows[::stride] @ weights / weights.sum())


def monitor_text(name, port, model, **rules):
    """One monitor of a file of them, whose map is map.toml."""
    lines = ["[[monitor]]", f'name = "{name}"', 'channel_map = "map.toml"']
    lines += [f'long_term_model = "{model}"', "[monitor.alarms]"]
    lines += [f"{rule} = {value}" for rule, value in rules.items()]
    lines += ["[[monitor.source]]", 'name = "pdc"', 'host = "127.0.0.1"', f"port = {port}", ""]
    return "\n".join(lines)
