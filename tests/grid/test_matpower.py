import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gridward import stored
from gridward.errors import GridwardError, InvalidInputError, NotFoundError, TooLargeError
from gridward.grid import load_grid
from gridward.grid.matpower import read_matpower
from gridward.grid.sources import MAX_FILE_BYTES, parse_grid

CASE = """function mpc = three
% A 'small' case; with 100% made-up numbers
mpc.version = '2';
mpc.baseMVA = 100;
mpc.bus = [
\t10\t3\t0\t0\t0\t0\t1\t1.02\t0\t230\t1\t1.1\t0.9;
\t20\t2\t40\t10\t0\t5\t1\t1\t0\t230\t1\t1.1\t0.9;
\t35\t1\t90.5\t30\t0\t0\t2\t1\t0\t0\t1\t1.1\t0.9;
];
mpc.gen = [
\t10\t0\t0\tInf\t-Inf\t1.02\t100\t1\t250\t10;
\t20\t60\t0\t50\t-50\t1.01\t100\t1\t80\t0;
];
mpc.branch = [
\t10\t20\t0.01\t0.1\t0.02\t120\t0\t0\t0\t0\t1;
\t20\t35\t0\t0.05\t0\t0\t0\t0\t0.98\t-2\t1;
\t10\t35\t0.02\t0.2\t0\t90\t0\t0\t0\t0\t0;
];
mpc.gencost = [2 0 0 3 0.1 5 150];
mpc.bus_name = {'North'; 'O''Hare 50%'; 'South; East'};
"""


def test_tables_become_a_grid():
    grid = read_matpower(CASE)
    assert grid.buses.name.tolist() == ["North", "O'Hare 50%", "South; East"]
    np.testing.assert_equal(grid.buses.base_kv, [230, 230, np.nan])
    assert (grid.loads.bus.tolist(), grid.loads.p_mw.tolist()) == ([20, 35], [40, 90.5])
    assert (grid.shunts.bus.tolist(), grid.shunts.b_mvar.tolist()) == ([20], [5])
    assert grid.branches.id.tolist() == [1, 2, 3]
    assert grid.branches.tap_ratio.tolist() == [1, 0.98, 1]
    np.testing.assert_equal(grid.branches.rating_mva, [120, np.nan, 90])
    assert grid.branches.in_service.tolist() == [True, True, False]


RESAVED = {
    "crlf": CASE.replace("\n", "\r\n"),
    "old mac line ends": CASE.replace("\n", "\r"),
    "byte order mark": "\ufeff" + CASE,
    "commas": CASE.replace("\n\t", "\n").replace("\t", ", "),
    "empty rows": CASE.replace(";\n", ";\n\n  \n"),
    "no row semicolons": CASE.replace("9;\n", "9\n"),
    "row comments": CASE.replace("0.9;", "0.9; % a [note]"),
    "block comment": CASE.replace("mpc.gen =", "%{\nmpc.baseMVA = 1;\n%}\nmpc.gen ="),
    "continued row": CASE.replace("90.5\t", "90.5 ...\n"),
    "another struct name": CASE.replace("mpc", "net"),
    "exponents": CASE.replace("90.5", "9.05E+01").replace("0.05\t", "5d-2\t"),
    "closing end": CASE + "end\n",
    "version 1": CASE.replace("mpc.", ""),
}


@pytest.mark.parametrize("form", RESAVED)
def test_another_way_of_saving_gives_the_same_grid(form):
    assert stored.to_bytes(parse_grid("three.M", RESAVED[form].encode())) == stored.to_bytes(
        parse_grid("three.m", CASE.encode())
    )


def test_unit_conversions_are_applied_and_noted():
    grid = read_matpower(CASE + "mpc.bus(:, [PD, QD]) = mpc.bus(:, [PD, QD]) / 1e3;\n")
    assert grid.loads.p_mw.tolist() == [0.04, 0.0905]
    assert "line 21" in grid.notes[0]


@pytest.mark.parametrize(
    ("edit", "loads_mw"),
    [
        ("mpc.bus(:, 3:4) = mpc.bus(:, PD:QD) * 2;", [80, 181]),
        ("mpc.bus(2, [3 4]) = [100.5 -35];", [100.5, 90.5]),
        ("mpc.bus([2 3], PD) = [1 - 2, 7];", [-1, 7]),
        ("mpc.bus(2:end, [PD QD]) = mpc.bus(2:end, [PD QD]) .* [0.5 1.2];", [20, 45.25]),
        ("lambda = -2^2; mpc.bus(end, PD) = 2^-1 - lambda;", [40, 4.5]),
        ("mpc.bus(mpc.bus(:, BUS_I) == 35, PD) = 1;", [40, 1]),
        ("k = find(mpc.bus(:, PD) > 0 & mpc.bus(:, PD) <= 40); mpc.bus(k, PD) = 1;", [1, 90.5]),
        ("mpc.bus = [mpc.bus; 50 1 5 0 0 0 1 1 0 0 1 1.1 0.9];", [40, 90.5, 5]),
        ("mpc.bus(end+1, :) = mpc.bus(3, :); mpc.bus(end, 1) = 50;", [40, 90.5, 90.5]),
        ("mpc.bus(3, :) = []; mpc.branch(2:3, :) = [];", [40]),
        ("if 0\nmpc.bus(2,3)=1;\nelseif 1\nmpc.bus(2,3)=2;\nelse\nmpc.bus(2,3)=3;\nend", [2, 90.5]),
        ("if 0\nif 1\nreturn\nend\nelse\nmpc.bus(2,3)=3;\nend", [3, 90.5]),
        ("clc; disp('a = b'); fprintf('%d\\n', 1)", [40, 90.5]),
        ("old.bus = mpc.bus; mpc.bus(:, PD) = 1; mpc.bus(2, :) = old.bus(2, :);", [1, 40, 1]),
        ("backup.bus = [1 2 3]; info.baseMVA = 0;", [40, 90.5]),
        ("function mpc = heavy(mpc)\nmpc.bus(:, PD) = 999;", [40, 90.5]),
        ("mpc.areas = [1 2]'; % it's higher; mpc.bus(2, 3) = 120;", [40, 90.5]),
        ("mpc.areas = [1 2]'; mpc.bus(2, 3) = 120; mpc.zones = [1 2]';", [120, 90.5]),
    ],
)
def test_edits_after_the_tables_do_what_matlab_would(edit, loads_mw):
    assert read_matpower(CASE + edit).loads.p_mw.tolist() == loads_mw


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "does not set mpc.bus"),
        (CASE[:300], "line 10.*cut short"),
        (CASE.replace("90.5", "9O.5"), "line 8: `35 1 9O.5 .* in bus is not a row of numbers"),
        (CASE.replace("90.5", "90,5"), "line 8: this row of bus has 14 values"),
        (CASE.replace("90.5", "NaN"), "loads.p_mw is not a finite number"),
        (CASE.replace("\t35\t1", "\t20\t1"), "buses.id is repeated, in row 3"),
        (CASE.replace("\t20\t35", "\t20\t36"), r"branches.to_bus names no bus, in row 2 \(36\)"),
        (CASE.replace("\t20\t2", "\t20\t7"), "row 2 has type 7"),
        (CASE.replace("50\t-50", "-50\t50"), "q_min_mvar is not at or below"),
        (CASE.replace("= 100", "= 0"), "base_mva must be positive"),
        (CASE + "mpc = scale_load(2, mpc);", "line 21: cannot interpret `mpc = scale_load"),
        (CASE + "for i = 1:3\nmpc.bus(i, PD) = 0;\nend", "line 21: cannot interpret"),
        (CASE + "x = 1:1e12;", "a table may have 20,000,000 cells"),
        (CASE + "x = " + "(" * 99 + "1" + ")" * 99, "nested 30 deep"),
        (CASE + "mpc.bus(:, PD) = [1 2];", r"\(1, 2\) values cannot fill \(3, 1\) cells"),
        (CASE + "system('touch x')", "line 21: cannot interpret"),
        (CASE + "x = __import__('os');", "line 21: cannot interpret"),
    ],
)
def test_a_malformed_case_is_refused_with_its_cause(text, cause):
    with pytest.raises(InvalidInputError, match=f"bad.m: .*{cause}"):
        parse_grid("bad.m", text.encode())


def test_an_oversized_file_is_refused_unread(tmp_path):
    with (tmp_path / "huge.m").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    with pytest.raises(TooLargeError, match="256 MiB"):
        load_grid(tmp_path / "huge.m")


def test_an_unknown_name_is_refused():
    with pytest.raises(NotFoundError, match="neither a file nor a MATPOWER case"):
        load_grid("case58")


FRAGMENTS = [
    *"[](){};,=:'\"%.\n\t-+*/^e19 ",
    "...",
    "mpc.",
    "bus",
    "PD",
    "if ",
    "end",
    "NaN",
    "1e999",
]


@given(
    st.lists(
        st.tuples(
            st.integers(0, len(CASE)),
            st.integers(0, 12),
            st.lists(st.sampled_from(FRAGMENTS), max_size=6).map("".join) | st.text(max_size=3),
        ),
        min_size=1,
        max_size=4,
    )
)
def test_a_damaged_file_gives_a_grid_or_our_own_error(edits):
    text = CASE + "mpc.bus(:, [PD, QD]) = mpc.bus(:, [PD, QD]) / 1e3;\n"
    for start, removed, inserted in edits:
        text = text[:start] + inserted + text[start + removed :]
    try:
        grid = read_matpower(text)
    except GridwardError as error:
        outcome = str(error)
    else:
        outcome = len(grid.buses)
    assert outcome
