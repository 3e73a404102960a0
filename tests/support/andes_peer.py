"""ANDES on its own RAW and DYR pairs, through its own readers."""

import logging
from importlib.util import find_spec
from pathlib import Path

CASES = Path(find_spec("andes").origin).with_name("cases")


def andes_run(raw, dyr, fault, end_s):
    """A bus fault at 1 s, on constant-impedance loads and without the file's own events."""
    import andes

    from gridward.dynamics.andes_system import _generated_code

    logging.getLogger("andes").setLevel(logging.CRITICAL)
    options = {"default_config": True, "no_output": True, "pycode_path": _generated_code()}
    system = andes.load(str(CASES / raw), addfile=str(CASES / dyr), setup=False, **options)
    times = {"tf": 1.0, "tc": 1.0 + fault.duration_s}
    system.add("Fault", {"bus": fault.bus, "xf": fault.reactance_pu, **times})
    system.Toggle.u.v[:] = [0] * system.Toggle.n
    system.setup()
    vars(system.TDS.config).update(tf=end_s, tstep=1 / 120, criteria=0, no_tqdm=1)
    assert system.PFlow.run()
    assert system.TDS.run()
    return system
