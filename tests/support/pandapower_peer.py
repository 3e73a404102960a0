"""Our grids in pandapower, as an independent solver."""

import numpy as np
import pandapower

_BASE_KV = 100.0


def to_pandapower(grid):
    """Buses keep their rows as indices. A transformer's charging becomes two shunts."""
    net = pandapower.create_empty_network(sn_mva=grid.base_mva)
    pandapower.create_buses(net, len(grid.buses), _BASE_KV, in_service=grid.buses.in_service)
    _add_branches(net, grid)
    _add_generators(net, grid)
    loads, shunts = (table.take(table.in_service) for table in (grid.loads, grid.shunts))
    pandapower.create_loads(
        net,
        grid.bus_rows(loads.bus),
        loads.p_mw,
        loads.q_mvar,
        const_i_p_percent=100 * loads.p_current_share,
        const_z_p_percent=100 * loads.p_impedance_share,
        const_i_q_percent=100 * loads.q_current_share,
        const_z_q_percent=100 * loads.q_impedance_share,
    )
    for row, g_mw, b_mvar in zip(
        grid.bus_rows(shunts.bus), shunts.g_mw, shunts.b_mvar, strict=True
    ):
        pandapower.create_shunt(net, row, -b_mvar, g_mw)
    return net


def solved_voltages(grid, **options):
    """One complex voltage for each bus; NaN where pandapower finds no supply."""
    net = to_pandapower(grid)
    pandapower.runpp(net, trafo_model="pi", tolerance_mva=1e-9, numba=False, **options)
    return (net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree))).to_numpy()


def _add_branches(net, grid):
    lines = grid.branches.take(grid.branches.in_service)
    start, end = grid.bus_rows(lines.from_bus), grid.bus_rows(lines.to_bus)
    plain, half_b_pu = (lines.tap_ratio == 1) & (lines.shift_deg == 0), lines.b_pu / 2
    pandapower.create_impedances(
        net,
        start[plain],
        end[plain],
        lines.r_pu[plain],
        lines.x_pu[plain],
        grid.base_mva,
        gf_pu=0.0,
        bf_pu=half_b_pu[plain],
    )
    for k in np.flatnonzero(~plain):
        pandapower.create_transformer_from_parameters(
            net,
            start[k],
            end[k],
            sn_mva=grid.base_mva,
            vn_hv_kv=_BASE_KV * lines.tap_ratio[k],
            vn_lv_kv=_BASE_KV,
            vkr_percent=100 * lines.r_pu[k],
            vk_percent=100 * np.copysign(np.hypot(lines.r_pu[k], lines.x_pu[k]), lines.x_pu[k]),
            pfe_kw=0,
            i0_percent=0,
            shift_degree=lines.shift_deg[k],
        )
        if charging_mvar := half_b_pu[k] * grid.base_mva:
            pandapower.create_shunt(net, start[k], -charging_mvar / lines.tap_ratio[k] ** 2)
            pandapower.create_shunt(net, end[k], -charging_mvar)


def _add_generators(net, grid):
    units = grid.generators.take(grid.generators.in_service)
    for k, row in enumerate(grid.bus_rows(units.bus)):
        if not units.regulates[k]:
            pandapower.create_sgen(net, row, units.p_mw[k], units.q_mvar[k])
        elif grid.buses.is_slack[row]:
            pandapower.create_ext_grid(net, row, units.setpoint_pu[k], grid.buses.va_deg[row])
        else:
            pandapower.create_gen(
                net,
                row,
                units.p_mw[k],
                units.setpoint_pu[k],
                min_q_mvar=units.q_min_mvar[k],
                max_q_mvar=units.q_max_mvar[k],
            )
