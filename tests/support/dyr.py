"""A small grid with air conditioners at the end of a feeder, and DYR records for it."""

from gridward.grid import Branches, Buses, Generators, Grid, Loads

FEEDER = Grid(
    Buses([10, 20, 30, 40], is_slack=[True, False, False, False], area=[1, 1, 2, 2]),
    Branches([1, 2, 3, 4], [10, 20, 10, 30], [30, 30, 20, 40], x_pu=[0.08, 0.08, 0.2, 0.07]),
    Generators(
        [10, 20, 20, 20],
        p_mw=[0, 60, 40, 30],
        setpoint_pu=1.04,
        unit=["1", "G1", "G2", "G3"],
        in_service=[True, True, True, False],
        base_mva=[400, 120, 80, 50],
        source_r_pu=0.002,
        source_x_pu=0.24,
    ),
    Loads(
        [30, 40, 40, 10], p_mw=[90, 60, 50, 20], q_mvar=[20, 12, 10, 5], unit=["1", "1", "AC", "1"]
    ),
    frequency_hz=50,
)
ROUND_ROTOR = "6.2 0.04 0.7 0.06 4.5 0 1.8 1.7 0.3 0.5 0.22 0.14 0.09 0.35"
PLANTS = f"""\
10 'GENROU' 1 {ROUND_ROTOR} /
10 'IEEET1' 1 0.02 60 0.05 4.5 -4 1 0.4 0.05 0.9 0 2.4 0.07 3.2 0.3 /
10 'GAST' 1 0.05 0.4 0.1 3 1 2 1 0 0 /
20 'GENSAL' G1 5.5 0.05 0.08 3.4 0 1.1 0.7 0.3 0.23 0.12
   0.1 0.32 /
20 'SEXS' G1 0.2 10 100 0.05 -3 4 /
20 'HYGOV' G1 0.05 0.35 5 0.05 0.4 0.15 1 0 1.2 1.1 0.3 0.08 /
20 'GENCLS' G2 4 2 /
"""
MOTOR = "1 0.02 0.09 3 0.03 0.15 0.09 0.07 0 0 0 0 0 1.4 0.9 0 0 0 2 0"
CONDITIONERS = """\
40 'USRLOD' AC 'ACMTBLU1' 12 1 0 35 9 29 16
   0.03 0.3 0.02 0.05 1 0.97 0.55 0.11 0.1 0  0 1 6 2 12 3.2 11 2.5 0.86 0.2 0.93 1 -3.3
   0.5 0.4 0.6 0.5  10 0.7 1.4  0 0.5 0.02 0.9 5 /
"""
INVERTER = """\
20 'REGCA1' G2 1 0.02 10 0.9 0.4 1.2 1.2 0.8 0.4 -1.3 0.02 0.7 99 -99 0.7 /
20 'REECA1' G2 0 0 1 1 0 0  0.9 1.1 0.02 -0.05 0.05 2 1.05 -1.05 0 0 0 0 0.05 0.45 -0.45 1.1 0.9
   0.3 0.1 0.2 4 0 0.02 99 -99 1 0 1.1 0.02  0 1 0.5 1 1 1 2 1  0 1 0.5 1 1 1 2 1 /
20 'WTDTA1' G2 4 0 0.85 2 1.5 /
20 'REPCA1' G2 0 0 0 '0' 1 1 0  0.02 4 2 0 0.1 0.7 0 0 0.02 0.1 -0.1 0 0 9 -9
   0.1 0.05 0.25 0 0 99 -99 1 0 0.1 20 0 /
"""
WITH_INVERTER = PLANTS.replace("20 'GENCLS' G2 4 2 /\n", INVERTER)
