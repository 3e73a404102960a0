"""The order of a RAW file's sections and fields, by version.

Fields have PSS/E's own names, up to the last that we read. `_` is one that we do not read, and a
default of `nan` depends on other data. A `LABEL` is text, so a number there means another
version.
"""

VERSIONS = range(29, 36)

_DIRECT_CURRENT = ("area", "two-terminal DC", "VSC DC")
_GROUPINGS = ("multi-terminal DC", "multi-section line", "zone", "transfer", "owner", "FACTS")
_RATES = "RATE=0 _ _"
_TWELVE_RATES = "RATE=0" + " _" * 11
_LINE = "I J CKT=1 R=0 X B=0"
_LINE_ENDS = "GI=0 BI=0 GJ=0 BJ=0 STAT=1"
_LOAD = "I ID=1 STAT=1 AREA=0 ZONE=0 PL=0 QL=0 IP=0 IQ=0 YP=0 YQ=0 OWNER=0"
_PLANT = "I ID=1 PG=0 QG=0 QT=9999 QB=-9999 VS=1 IREG=0"
_MACHINE = "MBASE=nan ZR=0 ZX=1 RT=0 XT=0 _ STAT=1 RMPCT=100 PT=9999 PB=-9999"
_OWNERS = " _" * 8
_TRANSFORMER = "I J K=0 CKT=1 CW=1 CZ=1 CM=1 MAG1=0 MAG2=0 _ _ STAT=1"
_WINDING = "WINDV=nan NOMV=0 ANG=0"
_BRIDGES = "I N ANMX ANMN RC XC EBAS TR=1 TAP=1"
_FACTS = "NAME I J=0 MODE=1 PDES=0 QDES=0 VSET=1 SHMX=9999 _ _ _ _ _ _ _ _ SET1=0 SET2=0 _"

# For each kind of line: the layout from each version on.
_LAYOUTS = {
    "case": {29: "IC=0 SBASE=100 REV=0 _ _ BASFRQ=0"},
    "bus": {
        29: "I NAME BASKV=0 IDE=1 GL=0 BL=0 AREA=1 ZONE=1 VM=1 VA=0 OWNER=1",
        31: "I NAME BASKV=0 IDE=1 AREA=1 ZONE=1 OWNER=1 VM=1 VA=0",
    },
    "load": {29: _LOAD, 34: f"{_LOAD} _ _ DGENP=0 DGENQ=0 DGENF=0"},
    "fixed shunt": {29: "I _ STAT=1 GL=0 BL=0"},
    "generator": {
        29: f"{_PLANT} {_MACHINE}",
        31: f"{_PLANT} {_MACHINE} {_OWNERS} WMOD=0 WPF=1",
        35: f"{_PLANT} _ {_MACHINE} _ {_OWNERS} WMOD=0 WPF=1",
    },
    "branch": {
        29: f"{_LINE} {_RATES} {_LINE_ENDS}",
        34: f"{_LINE} LABEL {_TWELVE_RATES} {_LINE_ENDS}",
    },
    "switching device": {29: f"I J CKT=1 X=0.0001 {_TWELVE_RATES} STAT=1"},
    "transformer": {29: _TRANSFORMER, 34: f"{_TRANSFORMER} {_OWNERS} _ ZCOD=0"},
    "impedance": {29: "R12=0 X12 SBASE12=0 R23=0 X23=nan SBASE23=0 R31=0 X31=nan SBASE31=0"},
    "winding": {
        29: f"{_WINDING} {_RATES} COD=0 _ _ _ _ _ _ TAB=0",
        34: f"{_WINDING} {_TWELVE_RATES} COD=0 _ _ _ _ _ _ TAB=0",
        35: f"{_WINDING} {_TWELVE_RATES} COD=0 _ _ _ _ _ _ _ TAB=0",
    },
    "two-terminal DC": {29: "NAME MDC=0 RDC SETVL VSCHD VCMOD=0 RCOMP=0"},
    "converter": {
        29: f"{_BRIDGES} _ _ _ _ _ _ _ XCAP=0",
        35: f"{_BRIDGES} _ _ _ _ _ _ _ _ XCAP=0",
    },
    "VSC DC": {29: "NAME MDC=1 RDC"},
    "VSC converter": {
        29: "I TYPE MODE=1 DCSET ACSET=1 ALOSS=0 BLOSS=0 MINLOSS=0 _ _ _ MAXQ=9999 MINQ=-9999 REG=0"
    },
    "multi-terminal DC": {29: "NAME NCONV NDCBS NDCLN MDC=0 VCONV _ VCONVN=0"},
    "multi-terminal converter": {29: f"{_BRIDGES} _ _ _ SETVL"},
    "FACTS": {29: _FACTS, 31: f"{_FACTS} REG=0"},
    "switched shunt": {
        29: "I MODSW=1 _ _ _ LABEL BINIT=0",
        30: "I MODSW=1 _ _ _ _ LABEL BINIT=0",
        32: "I MODSW=1 _ STAT=1 _ _ _ _ LABEL BINIT=0",
        35: "I _ MODSW=1 _ STAT=1 _ _ _ _ _ LABEL BINIT=0",
    },
    "induction machine": {
        29: "I ID=1 STAT=1 _ _ _ _ _ _ _ MBASE=0 _ _ PSET=0",
    },
    "node switch": {29: "NI NJ _ _ _ STAT=1"},
    "terminal": {29: "I NI"},
}


def layout(kind: str, version: int) -> str:
    """The fields of one kind of line."""
    layouts = _LAYOUTS[kind]
    return layouts[max(since for since in layouts if since <= version)]


def sections(version: int) -> tuple[str, ...]:
    """The sections that follow the title lines."""
    if version <= 30:
        network = ("bus", "load", "generator", "branch", "transformer")
        return (*network, *_DIRECT_CURRENT, "switched shunt", "correction", *_GROUPINGS)
    return (
        *("bus", "load", "fixed shunt", "generator", "branch", "switching device", "transformer"),
        *(*_DIRECT_CURRENT, "correction", *_GROUPINGS, "switched shunt"),
        *("GNE", "induction machine", "substation"),
    )
