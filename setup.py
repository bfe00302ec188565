"""Builds the compiled core: the loops once per instruction set, and a few plain modules.

FASTLIN_BUILD names the modules to build (say "loops_avx2,svmlight"); the default is all.
FASTLIN_SANITIZE=1 adds bounds checks, AddressSanitizer and UBSan.
"""

import os
import platform
import tempfile
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext
from setuptools.errors import CompileError, LinkError

NATIVE = Path("fastlin/_native")
SANITIZE = os.environ.get("FASTLIN_SANITIZE") == "1"

MODULES = {"loops_baseline": [], "processor": [], "cholesky": [], "svmlight": []}
if platform.machine().lower() in ("x86_64", "amd64"):
    MODULES = {
        "loops_avx512": ["-march=x86-64-v4", "-mprefer-vector-width=512"],
        "loops_avx2": ["-march=x86-64-v3"],
        **MODULES,
    }

# Never -ffast-math: it drops NaN checks, and switches off subnormals for the whole process.
FLAGS = ["-std=c++17", "-O3", "-g0", "-fno-math-errno", "-ffp-contract=fast", "-fno-wrapv"]
FLAGS += ["-fvisibility=hidden", "-Wno-unused-function"]
SANITIZERS = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"] if SANITIZE else []


class BuildWithOpenMP(build_ext):
    """Builds the modules side by side, with OpenMP if the compiler has it."""

    def build_extensions(self) -> None:
        self.parallel = self.parallel or os.cpu_count()
        if self.has_openmp():
            for extension in self.extensions:
                extension.extra_compile_args.append("-fopenmp")
                extension.extra_link_args.append("-fopenmp")
        super().build_extensions()

    def has_openmp(self) -> bool:
        with tempfile.TemporaryDirectory() as folder:
            source = Path(folder, "probe.cpp")
            source.write_text("#include <omp.h>\nint main() { return omp_get_max_threads(); }\n")
            flag = ["-fopenmp"]
            try:
                objects = self.compiler.compile([str(source)], folder, extra_postargs=flag)
                self.compiler.link_executable(objects, "probe", folder, extra_postargs=flag)
            except (CompileError, LinkError):
                return False
        return True


def extension(name: str) -> Extension:
    return Extension(
        f"fastlin._native.{name}",
        [str(NATIVE / f"{name}.pyx")],
        include_dirs=[str(NATIVE)],
        depends=[str(NATIVE / "simd.hpp")],
        language="c++",
        extra_compile_args=FLAGS
        + MODULES[name]
        + SANITIZERS
        + (["-O1", "-g1"] if SANITIZE else []),
        extra_link_args=list(SANITIZERS),
    )


names = os.environ.get("FASTLIN_BUILD", ",".join(MODULES)).split(",")
setup(
    cmdclass={"build_ext": BuildWithOpenMP},
    ext_modules=cythonize(
        [extension(name) for name in names],
        build_dir="build/sanitized" if SANITIZE else "build/generated",
        compiler_directives={
            "language_level": 3,
            "boundscheck": SANITIZE,
            "initializedcheck": SANITIZE,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
        },
    ),
)
