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
_WOUND = _ROTOR | {
    "xd_pu": 1.7,
    "xd1_pu": 0.28,
    "xd2_pu": 0.2,
    "xl_pu": 0.13,
    "s10": 0.1,
    "s12": 0.4,
}
_WOUND |= {"td10_s": 6, "td20_s": 0.035, "tq20_s": 0.05}
_STATIC = {"tr_s": 0.015, "vimax_pu": 0.15, "vimin_pu": -0.1, "tc_s": 1, "tb_s": 3, "ka": 150}
_STATIC |= {"ta_s": 0.02, "vrmax_pu": 5, "vrmin_pu": -4, "kc": 0.08}
_COMPOUND = {"kp": 4.5, "thetap_deg": 10, "ki": 0.6, "xl_pu": 0.1, "kc": 0.15, "vbmax_pu": 6}
_COMPOUND |= {"vmmax_pu": 9, "vmmin_pu": -9}
_ALTERNATOR = _DC | {"tc_s": 1, "tb_s": 2, "vrmax_pu": 7, "vrmin_pu": -5, "kc": 0.2, "kd": 0.4}
_CAGES = {"circuit": 1, "ra_pu": 0.02, "xa_pu": 0.09, "xm_pu": 3, "r1_pu": 0.012, "x1_pu": 0.15}
_CAGES |= {"r2_pu": 0.09, "x2_pu": 0.07, "pmult": 1.3, "h_s": 0.7}
_SIMPLE = {"ta_over_tb": 0.3, "tb_s": 8, "k": 120, "te_s": 0.06, "emin_pu": 0, "emax_pu": 3.5}
PARAMETERS = {
    "GENCLS": _ROTOR | {"xd1_pu": 0.25},
    "GENROU": _WOUND | {"xq_pu": 1.6, "xq1_pu": 0.5, "tq10_s": 0.7},
    "GENSAL": _WOUND | {"xq_pu": 0.9},
    "SEXS": _SIMPLE,
    "SCRX": _SIMPLE,
    "IEEET1": _DC,
    **dict.fromkeys(("IEEEX1", "EXDC2", "ESDC1A", "ESDC2A"), _DC | {"tc_s": 1.5, "tb_s": 4}),
    "EXST1": _STATIC | {"kf": 0.01, "tf_s": 1},
    "EXAC4": _STATIC,
    "EXAC1": _ALTERNATOR,
    "ESAC1A": _ALTERNATOR | {"vamax_pu": 12, "vamin_pu": -12},
    "ESST1A": _STATIC
    | {"kf": 0.01, "tf_s": 1, "tc1_s": 0.2, "tb1_s": 0.3, "vamax_pu": 99, "vamin_pu": -99}
    | {"klr": 2, "ilr_pu": 2.4},
    "ESST3A": _STATIC
    | _COMPOUND
    | {"vrmax_pu": 99, "vrmin_pu": -99, "kg": 1, "km": 6, "tm_s": 0.4, "vgmax_pu": 3},
    "ESST4B": _COMPOUND
    | {"tr_s": 0.02, "kpr": 4, "kir": 4, "vrmax_pu": 9, "vrmin_pu": -9, "ta_s": 0.02}
    | {"kpm": 1, "kim": 2, "kg": 0.15},
    "GAST": {"r_pu": 0.03, "t1_s": 0.3, "t2_s": 0.1, "t3_s": 2, "at_pu": 0.83, "kt": 2}
    | {"vmax_pu": 1, "vmin_pu": 0.1, "dt_pu": 0.4},
    "IEESGO": {"t1_s": 0.1, "t2_s": 0.05, "t3_s": 0.15, "t4_s": 0.2, "t5_s": 3, "t6_s": 0.4}
    | {"k1": 25, "k2": 0.6, "k3": 0.45, "pmax_pu": 0.9, "pmin_pu": 0.2},
    "HYGOV": {"r_pu": 0.05, "temporary_r_pu": 0.15, "tr_s": 4, "tf_s": 0.05, "tg_s": 0.3}
    | {"velm_per_s": 9, "gmax_pu": 1, "gmin_pu": 0, "tw_s": 0.8, "at": 1.15, "dt_pu": 0.4}
    | {"qnl_pu": 0.08},
    "ST2CUT": {"mode": 1, "mode2": 3, "k1": 9, "k2": -0.05, "t1_s": 0.03, "t2_s": 0.1, "t3_s": 3}
    | {"t4_s": 3, "t5_s": 0.2, "t6_s": 0.05, "t7_s": 0.2, "t8_s": 0.06, "t9_s": 0.1, "t10_s": 0.12}
    | {"lsmax_pu": 0.06, "lsmin_pu": -0.06},
    "IEEEVC": {"rc_pu": 0.01, "xc_pu": 0.08},
    "CIM5": _CAGES | {"e": 1.6},
    "CIM6": _CAGES | {"a": 0.5, "b": 0.2, "c0": 0.1, "d": 0.2, "e": 3},
    "IEEL": {"a1": 0.4, "a2": 0.4, "a3": 0.2, "n1": 0, "n2": 1, "n3": 2}
    | {"a4": 0.2, "a5": 0.3, "a6": 0.5, "n4": 0, "n5": 1, "n6": 2, "impedance_below_pu": 0.3},
    "ACMT": {"comppf": 0.97, "tv_s": 0.02, "vbrk_pu": 0.86, "cmpkpf": 1, "cmpkqf": -3.3}
    | {"kp1": 0, "np1": 1, "kq1": 6, "nq1": 2, "kp2": 12, "np2": 3.2, "kq2": 11, "nq2": 2.5}
    | {"vstall_pu": 0.6, "tstall_s": 0.03, "rstall_pu": 0.12, "xstall_pu": 0.11}
    | {"frst": 0.25, "vrst_pu": 0.9, "trestart_s": 0.3, "tth_s": 5, "th1t_pu": 0.7, "th2t_pu": 1.5}
    | {"vc1off_pu": 0.5, "vc2off_pu": 0.4, "vc1on_pu": 0.6, "vc2on_pu": 0.5}
    | {"fuvr": 0, "uvtr1_pu": 0.6, "ttr1_s": 0.02, "uvtr2_pu": 0.9, "ttr2_s": 5},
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
NEEDS = {"GENCLS": [], "GENROU": [], "GENSAL": []}
NEEDS |= dict.fromkeys(("IEEEST", "ST2CUT", "IEEEVC"), ("GENROU", "SEXS"))


def devices(model, rows=EVERY, **changes):
    values = PARAMETERS[model] | changes
    return Devices.of(model, EVERY, **values).take(rows)


def with_model(model, **changes):
    """That model on every generator or load, with whatever it needs."""
    needed = map(devices, NEEDS.get(model, ["GENROU"]))
    return Dynamics((*needed, devices(model, **changes)))
