"""The device models. Each file that is named for a model adds it; `device.py` says how."""

import functools
import importlib
import pkgutil

from gridward.dynamics.models.device import MODELS, Device


@functools.cache
def known_models() -> dict[str, type[Device]]:
    """By name, in the order in which they start and feed each other."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
    return dict(sorted(MODELS.items(), key=lambda item: (item[1].ORDER, item[0])))
