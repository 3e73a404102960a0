"""Dynamic data, checked against its models and its grid."""

from collections import Counter

import numpy as np

from gridward.arrays import Bools, Floats, Ints
from gridward.dynamics.data import Devices, Dynamics
from gridward.dynamics.models import known_models
from gridward.dynamics.models.device import Bound, Controller, Device, Kind, Role
from gridward.errors import InvalidInputError, some_of
from gridward.grid.model import Generators, Grid, Loads

_MOST_MODELS_NAMED = 200


def elements_of(grid: Grid, model: type[Device]) -> Generators | Loads:
    """The table that a model's rows are in."""
    return grid.loads if model.ROLE is Role.LOAD else grid.generators


def describe(grid: Grid, model: type[Device], rows: Ints) -> str:
    """Such as `SEXS of generator 3 at bus 6`."""
    return f"{model.NAME} of {listed(elements_of(grid, model), rows)}"


def listed(elements: Generators | Loads, rows: Ints) -> str:
    """They are counted from 1."""
    noun = "load" if isinstance(elements, Loads) else "generator"
    return some_of(f"{noun} {row + 1} at bus {elements.bus[row]}" for row in rows)


def counted(models: Counter[str]) -> str:
    """Such as `STAB2A (53), IEEET2 (12)`."""
    named = [f"{name} ({count:,})" for name, count in models.most_common(_MOST_MODELS_NAMED)]
    return ", ".join(named) + " and more" * (len(models) > len(named))


def active_devices(grid: Grid, dynamics: Dynamics, energized: Bools) -> list[Devices]:
    """Those in service at energised buses, with defaults filled in, in the order of the models."""
    models = known_models()
    if unknown := sorted({it.model for it in dynamics.devices} - set(models)):
        raise InvalidInputError(
            f"no device model is called {some_of(unknown)}; there are {', '.join(models)}",
            "dynamics",
        )
    active: list[Devices] = []
    for devices in sorted(dynamics.devices, key=lambda it: models[it.model].ORDER):
        model = models[devices.model]
        elements, complete = elements_of(grid, model), _complete(grid, model, devices)
        live = (elements.in_service & energized[grid.bus_rows(elements.bus)])[complete.rows]
        if live.any():
            active.append(complete.take(live))
            _check_values(grid, model, active[-1])
    _check_roles(grid, active)
    return active


def _complete(grid: Grid, model: type[Device], devices: Devices) -> Devices:
    declared, given = model.fields(Kind.PARAMETER), devices.parameters
    defaults = {name: it.default for name, it in declared.items() if it.default is not None}
    for names, problem in (
        (set(given) - set(declared), "has no parameter"),
        (set(declared) - set(given) - set(defaults), "needs"),
    ):
        if names:
            raise InvalidInputError(f"{model.NAME} {problem} {some_of(sorted(names))}", "dynamics")
    complete = Devices.of(devices.model, devices.rows, **(defaults | given))
    outside = (complete.rows < 0) | (complete.rows >= len(elements_of(grid, model)))
    if outside.any() or len(set(complete.rows.tolist())) < len(complete.rows):
        raise InvalidInputError(
            f"{model.NAME} names a row twice, or one that the grid does not have", "dynamics"
        )
    return complete


def _is_within(bound: Bound, values: Floats) -> Bools:
    within = {
        Bound.FINITE: True,
        Bound.NOT_NEGATIVE: values >= 0,
        Bound.POSITIVE: values > 0,
        Bound.SHARE: (values >= 0) & (values <= 1),
    }
    return np.asarray(np.isfinite(values) & within[bound])


def _check_values(grid: Grid, model: type[Device], devices: Devices) -> None:
    requirements = {
        f"{name} must be {field.bound}": _is_within(field.bound, devices.parameters[name])
        for name, field in model.fields(Kind.PARAMETER).items()
    }
    for requirement, met in (requirements | model.requirements(devices.parameters)).items():
        _refuse(grid, model, devices.rows[~met], requirement)


def _check_roles(grid: Grid, active: list[Devices]) -> None:
    models, taken = known_models(), {role: np.zeros(len(grid.generators), bool) for role in Role}
    machine_fields: dict[int, frozenset[str]] = {}
    for devices in active:
        model, rows = models[devices.model], devices.rows
        if model.ROLE is Role.LOAD:
            continue
        _refuse(grid, model, rows[taken[model.ROLE][rows]], f"it is a second {model.ROLE}")
        taken[model.ROLE][rows] = True
        if issubclass(model, Controller):
            fits = [model.DRIVES in machine_fields.get(row, ()) for row in rows.tolist()]
            _refuse(grid, model, rows[~np.array(fits)], f"no machine there takes a {model.ROLE}")
        else:
            machine_fields |= dict.fromkeys(rows.tolist(), frozenset(model.fields(Kind.VALUE)))
    if not machine_fields:
        raise InvalidInputError("the dynamic data has no machine in service", "dynamics")


def _refuse(grid: Grid, model: type[Device], rows: Ints, problem: str) -> None:
    if rows.size:
        raise InvalidInputError(f"{describe(grid, model, rows)}: {problem}", "dynamics")
