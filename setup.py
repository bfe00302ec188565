"""Builds the compiled core: the loops once per instruction set, and a few plain modules.

FASTLIN_BUILD names the modules to build (say "loops_avx2,svmlight"); the default is all.
FASTLIN_SANITIZE names sanitizers to build with (say "address,undefined"), and adds bounds checks.
"""

import os
import platform
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

NATIVE = Path("fastlin/_native")
SANITIZE = os.environ.get("FASTLIN_SANITIZE", "")

PLAIN = ("loops_baseline", "thread_pool", "processor", "cholesky", "svmlight")
MODULES: dict[str, list[str]] = {name: [] for name in PLAIN}
if platform.machine().lower() in ("x86_64", "amd64"):
    MODULES = {
        "loops_avx512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
        "loops_avx2": ["-march=x86-64-v3"],
        **MODULES,
    }

# Never -ffast-math: it drops NaN checks, and switches off subnormals for the whole process.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-fno-wrapv"]
FLAGS += ["-fvisibility=hidden", "-Wno-unused-function", "-pthread"]
SANITIZERS = [f"-fsanitize={SANITIZE}", "-fno-sanitize-recover=all"] if SANITIZE else []


def extension(name: str) -> Extension:
    return Extension(
        f"fastlin._native.{name}",
        [str(NATIVE / f"{name}.pyx")],
        include_dirs=[str(NATIVE)],
        depends=[str(header) for header in NATIVE.glob("*.hpp")],
        language="c++",
        extra_compile_args=FLAGS
        + MODULES[name]
        + SANITIZERS
        + (["-O1", "-g1"] if SANITIZE else []),
        extra_link_args=["-pthread", *SANITIZERS],
    )


DIRECTIVES = {
    "language_level": 3,
    "boundscheck": bool(SANITIZE),
    "initializedcheck": bool(SANITIZE),
    "wraparound": False,
    "cdivision": True,
    "auto_pickle": False,
    "embedsignature": True,  # by which a test checks the stubs
}
JOBS = 4  # the three builds of the loops start together, even on two cores, and so end together

if __name__ == "__main__":  # Cython's worker processes may import this file
    names = os.environ.get("FASTLIN_BUILD", ",".join(MODULES)).split(",")
    setup(
        options={"build_ext": {"parallel": JOBS}},
        ext_modules=cythonize(
            [extension(name) for name in names],
            build_dir=f"build/{SANITIZE}" if SANITIZE else "build/generated",
            compiler_directives=DIRECTIVES,
            nthreads=JOBS,
        ),
    )
