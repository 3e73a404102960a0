"""Devices for case9, with values chosen to reach their limits in a fault."""

from gridward.dynamics.data import Devices, Dynamics

EVERY = [0, 1, 2]
_ROTOR = {"rating_mva": [250, 200, 130], "h_s": [6.5, 3.5, 2.8], "d_pu": 1, "ra_pu": 0.004}
_DC = {
    "tr_s": 0.02,
    "ka": 50,
    "ta_s": 0.05,
    "vrmax_pu": 3.6,
    "vrmin_pu": -1,
    "kf": 0.06,
    "tf_s": 0.8,
}
_DC |= {"ke": 1, "te_s": 0.3, "e1_pu": 1.9, "se1": 0.08, "e2_pu": 2.8, "se2": 0.33}
PARAMETERS = {
    "GENCLS": _ROTOR | {"xd1_pu": 0.25},
    "GENROU": _ROTOR
    | {"xd_pu": 1.7, "xq_pu": 1.6, "xd1_pu": 0.28, "xq1_pu": 0.5, "xd2_pu": 0.2, "xl_pu": 0.13}
    | {"td10_s": 6, "td20_s": 0.035, "tq10_s": 0.7, "tq20_s": 0.05, "s10": 0.1, "s12": 0.4},
    "SEXS": {"ta_over_tb": 0.3, "tb_s": 8, "k": 120, "te_s": 0.06, "emin_pu": 0, "emax_pu": 3.5},
    "IEEET1": _DC,
    "IEEEX1": _DC | {"tc_s": 1.5, "tb_s": 4},
    "EXST1": {"tr_s": 0.015, "vimax_pu": 0.15, "vimin_pu": -0.1, "tc_s": 1, "tb_s": 3, "ka": 150}
    | {"ta_s": 0.02, "vrmax_pu": 5, "vrmin_pu": -4, "kc": 0.08, "kf": 0.01, "tf_s": 1},
    "TGOV1": {"r_pu": 0.03, "t1_s": 0.3, "vmax_pu": 0.83, "vmin_pu": 0.25, "t2_s": 2, "t3_s": 5}
    | {"dt_pu": 0.5},
    "IEEEG1": {"k": 25, "t1_s": 0.2, "t2_s": 0.1, "t3_s": 0.15, "uo_per_s": 0.1, "uc_per_s": -0.2}
    | {"pmax_pu": 0.9, "pmin_pu": 0.25, "t4_s": 0.25, "t5_s": 4, "t6_s": 0.5, "t7_s": 0.2}
    | {"k1": 0.3, "k3": 0.3, "k5": 0.25, "k7": 0.15},
    "IEEEST": {
        "mode": 1,
        "a1": 0.03,
        "a2": 0.0004,
        "a3": 0.02,
        "a4": 0.0002,
        "a5": 0.02,
        "a6": 1e-4,
    }
    | {"t1_s": 0.25, "t2_s": 0.04, "t3_s": 0.2, "t4_s": 0.05, "t5_s": 3, "t6_s": 3, "ks": 8}
    | {"lsmax_pu": 0.06, "lsmin_pu": -0.06},
    "ZIP": {"p_power_share": 0.4, "p_current_share": 0.4, "q_power_share": 0.2}
    | {"q_current_share": 0.3, "impedance_below_pu": 0.3},
    "MOTOR": {"share": 0.5, "loading": 0.75, "rs_pu": 0.02, "xs_pu": 0.11, "rr_pu": 0.02}
    | {"xr_pu": 0.13, "xm_pu": 3.0, "h_s": 0.6}
    | {"constant_torque": 0.1, "linear_torque": 0.2, "square_torque": 0.7},
}
NEEDS = {"GENCLS": [], "GENROU": [], "IEEEST": ["GENROU", "SEXS"]}


def devices(model, rows=EVERY, **changes):
    values = PARAMETERS[model] | changes
    return Devices.of(model, EVERY, **values).take(rows)


def with_model(model, **changes):
    """That model on every generator or load, with whatever it needs."""
    needed = map(devices, NEEDS.get(model, ["GENROU"]))
    return Dynamics((*needed, devices(model, **changes)))
