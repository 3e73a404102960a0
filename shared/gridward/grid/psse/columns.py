"""Columns that several sections of a RAW file share."""

import functools

import numpy as np

from gridward.arrays import Floats, Ints, Texts
from gridward.grid.draft import Draft
from gridward.grid.psse.records import Records
from gridward.grid.table import TEXT


def bus_ids(draft: Draft, records: Records, name: str = "I") -> Ints:
    """A column of buses. A minus sign only marks the metered end."""
    ids = abs(records.whole(name))
    unknown = ~np.isin(ids, draft.buses.id)
    if unknown.any():
        records.refuse(unknown, f"there is no bus {ids[unknown][0]}")
    return ids


def unit_ids(records: Records, name: str = "ID") -> Texts:
    """The ids of machines, loads or circuits, whose case PSS/E ignores."""
    return np.strings.upper(records.text(name))


def branch_names(records: Records, *ends: Ints) -> Texts:
    """Buses and circuit, such as `101-102 1`."""
    buses = functools.reduce(
        lambda so_far, end: so_far + "-" + end, (it.astype(TEXT) for it in ends)
    )
    return np.strings.add(buses + " ", unit_ids(records, "CKT"))


def rating_mva(records: Records) -> Floats:
    """The first rating; 0 means none."""
    rating = records["RATE"]
    return np.where(rating > 0, rating, np.nan)
