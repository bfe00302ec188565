"""The conditions of a race: the environment of its processes, and a record of the machine.

NumPy is not imported here, because these variables must be settled before it loads.
"""

import os
import platform
from importlib import metadata
from pathlib import Path

# Inherited values of these would hold OpenBLAS to older instructions or to small blocks.
BLAS_OVERRIDES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
THREAD_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "NUMBA_NUM_THREADS",
)
PACKAGES = (
    "fastlin",
    "numpy",
    "scipy",
    "scikit-learn",
    "scikit-learn-intelex",
    "liblinear-multicore",
    "libsvm-official",
    "snapml",
    "cyanure",
    "glum",
    "rehline",
    "skglm",
)


def fair_environment(threads: int, isa: str | None) -> dict[str, str]:
    unwanted = (*BLAS_OVERRIDES, "FASTLIN_ISA")
    environment = {name: value for name, value in os.environ.items() if name not in unwanted}
    environment |= dict.fromkeys(THREAD_VARIABLES, str(threads))
    return environment | ({"FASTLIN_ISA": isa} if isa else {})


def confine_to_cores(threads: int) -> None:
    """Hold this process to its share of cores, since some pools (TBB's) read no variable."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:threads])


def proc_fields(name: str) -> dict[str, str]:
    """The "key: value" lines of a file under /proc; nothing where there is no such file."""
    path = Path("/proc", name)
    lines = path.read_text().splitlines() if path.exists() else []
    return {key.strip(): value.strip() for key, _, value in (line.partition(":") for line in lines)}


def hardware() -> dict[str, object]:
    processor = proc_fields("cpuinfo")
    flags = processor.get("flags", "").split()
    return {
        "processor": processor.get("model name", platform.processor()),
        "instructions": [flag for flag in ("avx2", "avx512f") if flag in flags],
        "cores": os.cpu_count(),
        "memory_gb": round(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30),
        "system": f"{platform.system()} {platform.machine()}",
    }


def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


def versions() -> dict[str, str | None]:
    return {"python": platform.python_version()} | {name: _version(name) for name in PACKAGES}
