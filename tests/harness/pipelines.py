"""What each design of core counts, by its maker's definition of each event, for work whose slots
are known. It goes from the shares to the counts, and the plugin goes the other way."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Work:
    """Shares of the slots, and mispredicted branches for each cycle."""

    frontend: float
    backend: float
    speculation: float
    retiring: float
    flushes: float


def intel_core(work, dropping_code, counts_clears=False):
    """Dropped uops are in the hardware's front end, and so are five slots for each clear in its bad speculation."""
    dropped, clears = 0.2, work.flushes * counts_clears
    width = 5 if counts_clears else 6
    return {
        0x400: width,
        0x8000: width * work.retiring,
        0x8100: width * work.speculation - dropped + 5 * clears,
        0x8200: width * work.frontend + dropped,
        0x8300: width * work.backend - 5 * clears,
        dropping_code: dropped,
        0x0104010D: clears,
    }


def intel_atom(work):
    shares = {0x71: work.frontend, 0x72: work.retiring, 0x73: work.speculation, 0x74: work.backend}
    return {0x3C: 1, **{code: 6 * share for code, share in shares.items()}}


def zen(work, width):
    """The core's other thread is asleep."""
    return {
        0x76: 1,
        0xC1: width * work.retiring,
        0x07AA: width * (work.retiring + work.speculation),
        0x1000001A0: width * work.frontend,
        0x100001EA0: width * work.backend,
        0x1000060A0: 0,
    }


def neoverse(work, width, frontend_cycles, backend_cycles, flush_code=0x10, erratum=0):
    """After a flush, the front end and the back end stall for so many cycles."""
    frontend = width * (work.frontend + frontend_cycles * work.flushes)
    backend = width * (work.backend + backend_cycles * work.flushes)
    return {
        0x11: 1,
        0x3A: width * work.retiring,
        0x3B: width - frontend - backend,
        0x3D: backend,
        0x3E: frontend + erratum,
        0x3F: frontend + backend + erratum,
        flush_code: work.flushes,
    }


INTEL, AMD = "cpu:type:x86,ven0000fam0006mod00", "cpu:type:x86,ven0002fam00"

# For each design: a CPU's model, and the counts for each cycle.
DESIGNS = {
    "Ice Lake": (f"{INTEL}6A", lambda work: intel_core(work, 0x100D, counts_clears=True)),
    "Sapphire Rapids": (f"{INTEL}8F", lambda work: intel_core(work, 0x10AD)),
    "Sierra Forest": (f"{INTEL}AF", intel_atom),
    "Zen 4": (f"{AMD}19mod0011", lambda work: zen(work, 6)),
    "Zen 5": (f"{AMD}1Amod0002", lambda work: zen(work, 8)),
    "V1": ("0x00000000411fd401", lambda work: neoverse(work, 8, 4, 0)),
    "N2 r0p0": ("0x00000000410fd490", lambda work: neoverse(work, 5, 1, 3, erratum=1)),
    "N2": ("0x00000000410fd493", lambda work: neoverse(work, 5, 1, 3)),
    "V2": ("0x00000000410fd4f1", lambda work: neoverse(work, 8, 1, 3)),
    "N3": ("0x00000000410fd8e0", lambda work: neoverse(work, 5, 1, 0, 0x8162)),
    "V3": ("0x00000000410fd841", lambda work: neoverse(work, 10, 1, 0, 0x8162)),
}
