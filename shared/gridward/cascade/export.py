"""A study's tables as Parquet or CSV. They hold no text of the user's."""

import io
from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

from gridward.arrays import Bytes
from gridward.cascade.chains import Chains
from gridward.cascade.codes import LOAD_CAUSES, Cause, Coded, Element, Ending
from gridward.cascade.findings import FileFormat, Table
from gridward.cascade.replay import element_ids, replayed
from gridward.cascade.results import Study
from gridward.cascade.tasks import TrialRunner

_BUS_TRIALS_PER_BLOCK = 1_000_000

Columns = dict[str, Any]


def export(study: Study, table: Table, file_format: FileFormat) -> Iterator[bytes]:
    """One table's file, a block at a time."""
    sink, blocks = io.BytesIO(), map(pa.table, _blocks(study, table))
    first = next(blocks)
    new_writer = parquet.ParquetWriter if file_format == FileFormat.PARQUET else csv.CSVWriter
    with new_writer(sink, first.schema) as writer:
        for block in chain([first], blocks):
            writer.write_table(block)
            yield sink.getvalue()
            sink.truncate(sink.seek(0))  # the writer counts its position itself
    yield sink.getvalue()


def _blocks(study: Study, table: Table) -> Iterator[Columns]:
    runner = TrialRunner(study.grid, study.spec) if table == Table.LOSSES else None
    every = range(len(study.chains))
    size = _BUS_TRIALS_PER_BLOCK // (len(study.grid.buses) if runner else 10)
    for start in every[::size]:
        trials = every[start : start + size]
        part = replayed(study, runner, trials) if runner else study.chains.part(start, trials.stop)
        if table == Table.CHAINS:
            yield _chain_columns(part, trials)
        elif table == Table.LAYERS:
            yield _layer_columns(part, trials)
        else:
            yield _loss_columns(study, part, trials)


def _names(kind: type[Coded], codes: Bytes) -> Any:
    return pa.array(list(map(str, kind))).take(codes)


def _chain_columns(chains: Chains, trials: range) -> Columns:
    outcomes = chains.outcomes
    by_cause = zip(LOAD_CAUSES, outcomes.loss_by_cause_mw.T, strict=True)
    return {
        "trial": np.array(trials),
        "class": np.select([chains.is_blackout, outcomes.loss_mw > 0], ["C", "B"], "A"),
        "ending": _names(Ending, outcomes.ending),
        "layers": outcomes.layer_count,
        "failures": outcomes.loss_count,
        "loss_mw": outcomes.loss_mw,
        **{f"{cause}_loss_mw": loss_mw for cause, loss_mw in by_cause},
    }


def _layer_columns(chains: Chains, trials: range) -> Columns:
    owner = np.repeat(np.arange(len(chains)), chains.outcomes.layer_count)
    layer = np.arange(len(owner)) - chains.layer_starts[owner] + 1
    return {"trial": owner + trials.start, "layer": layer, **vars(chains.layers)}


def _loss_columns(study: Study, chains: Chains, trials: range) -> Columns:
    return {
        "trial": chains.chain_of_loss.astype(np.int64) + trials.start,
        "layer": chains.losses.layer,
        "element": _names(Element, chains.losses.element),
        "id": element_ids(study.grid, chains),
        "cause": _names(Cause, chains.losses.cause),
        "power_mw": chains.losses.power_mw,
    }
