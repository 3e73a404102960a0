"""One chain in full: a trial of a study, or a script."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from gridward.arrays import Floats, Ints
from gridward.cascade.chains import Chains
from gridward.cascade.codes import Cause, Element, Ending
from gridward.cascade.ratings import stated_ratings
from gridward.cascade.record import ChainRecord, LayerRecord, Loss
from gridward.cascade.results import Study
from gridward.cascade.simulator import Simulator
from gridward.cascade.spec import MAX_LAYERS, ChainRules, Outage
from gridward.cascade.tasks import TrialRunner, TrialTask
from gridward.errors import NumericalError, require_between
from gridward.grid.model import Grid

_SAME_LOSS_MW = 0.01


def replay(study: Study, trial: int) -> ChainRecord:
    """Run one of a study's chains again from its seed."""
    require_between("trial", trial, 0, len(study.chains) - 1)
    runner, task = (
        TrialRunner(study.grid, study.spec),
        TrialTask(range(trial, trial + 1), study.rating_mva),
    )
    replayed(study, runner, range(trial, trial + 1))
    return _record(
        runner.simulator,
        lambda layers: runner.run(task, layers=layers, every_loss=True),
        study.spec.rules.max_layers,
    )


def replayed(study: Study, runner: TrialRunner, trials: range) -> Chains:
    """Some of a study's chains with every lost element, checked against what the study stored."""
    chains = runner.run(TrialTask(trials, study.rating_mva), every_loss=True)
    error_mw = abs(chains.outcomes.loss_mw - study.chains.outcomes.loss_mw[trials])
    if error_mw.max() > _SAME_LOSS_MW:
        raise NumericalError(
            f"this release, on this machine, does not reproduce trial {trials[error_mw.argmax()]}; "
            "run the study again"
        )
    return chains


def run_script(
    grid: Grid, script: Sequence[Outage], rules: ChainRules | None = None
) -> ChainRecord:
    """Open the given branches, one `Outage` to a layer, and nothing else."""
    require_between("the number of outages", len(script), 1, MAX_LAYERS)
    scripted = replace(rules or ChainRules(), overloads_per_layer=0, hidden_per_layer=0)
    simulator = Simulator(grid, scripted)
    simulator.equip(stated_ratings(simulator, required=False))
    trial, forced = np.zeros(1, np.int64), simulator.table_of(script)[None]
    return _record(
        simulator,
        lambda layers: simulator.run(0, trial, forced, layers, every_loss=True),
        len(script),
    )


def _record(simulator: Simulator, run: Callable[[int], Chains], max_layers: int) -> ChainRecord:
    """A chain cut short after a layer leaves that layer's state in the simulator."""
    outcome = run(max_layers).outcomes
    return ChainRecord(
        loss_mw=float(outcome.loss_mw[0]),
        ending=Ending.of_code(outcome.ending[0]),
        bus_ids=simulator.grid.buses.id,
        branch_ids=simulator.grid.branches.id,
        layers=tuple(
            _last_layer(simulator, run(layers + 1)) for layers in range(outcome.layer_count[0])
        ),
    )


def element_ids(grid: Grid, chains: Chains) -> Ints:
    """For each row of the losses, the id of its branch or bus."""
    is_bus = chains.losses.element != Element.BRANCH.code
    ids = np.concatenate([grid.branches.id, grid.buses.id])
    return np.asarray(ids[chains.losses.index + is_bus * len(grid.branches)], np.int64)


def _last_layer(simulator: Simulator, chain: Chains) -> LayerRecord:
    grid, network, now = simulator.grid, simulator.network, simulator.work.now
    lost, ids = chain.losses, element_ids(grid, chain)

    def by_bus(values: Floats, elsewhere: float = np.nan) -> Floats:
        return np.where(network.position < 0, elsewhere, values[network.position])

    def by_branch(values: Floats) -> Floats:
        spread = np.full(len(grid.branches), np.nan)
        spread[network.branch_rows[now.closed]] = values[now.closed]
        return spread

    voltage_pu = np.where(now.energized, now.voltage, np.nan)
    return LayerRecord(
        losses=tuple(
            Loss(
                Element.of_code(lost.element[row]),
                int(ids[row]),
                Cause.of_code(lost.cause[row]),
                float(lost.power_mw[row]),
            )
            for row in np.lexsort((ids, lost.cause, lost.element))
            if lost.layer[row] == chain.outcomes.layer_count[0]
        ),
        load_loss_mw=float(chain.layers.load_loss_mw[-1]),
        voltage_offset_pu=float(chain.layers.voltage_offset_pu[-1]),
        flow_shift=float(chain.layers.flow_shift[-1]),
        slack_buses=tuple(sorted(network.bus_ids[now.is_slack].tolist())),
        vm_pu=by_bus(abs(voltage_pu)),
        va_deg=by_bus(np.angle(voltage_pu, deg=True)),
        served_share=by_bus(now.served, 0.0),
        generation_mw=by_bus(np.where(now.online, now.output * grid.base_mva, np.nan)),
        flow_mw=by_branch(now.flow * grid.base_mva),
        load_ratio=by_branch(now.apparent / simulator.work.protection.rating),
    )
