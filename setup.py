"""Compiles every Cython module under ext/. The rest of the build is in pyproject.toml."""

import os
import platform
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sys.platform == "win32"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
X86 = sysconfig.get_platform().endswith(("x86_64", "amd64")) and platform.machine() != "arm64"
CHECKED = os.environ.get("ANYGRAM_BOUNDSCHECK") == "1"
UTILITY = "anygram._core._cyutility"  # the memoryview runtime, compiled once for all modules

# No fused multiply-add unless a module asks: a seed then draws the same chain on every processor.
FLAGS = ["/O2"] if MSVC else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]
# A module named *_avx2 is built for that instruction set, and imported only where it exists.
AVX2_FLAGS = ["/arch:AVX2"] if MSVC else ["-mavx2", "-mfma", "-ffp-contract=fast"]


def extension(name: str, source: str) -> Extension:
    return Extension(
        name,
        [source],
        include_dirs=["ext/anygram/_core"],
        extra_compile_args=FLAGS + (AVX2_FLAGS if X86 and name.endswith("_avx2") else []),
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


def compiled(pattern: str = "*") -> list[Extension]:
    modules = [
        extension(f"anygram._core.{path.stem}", path.as_posix())
        for path in sorted(Path("ext/anygram/_core").glob(f"{pattern}.pyx"))
    ]
    if pattern == "*":
        modules.append(extension(UTILITY, "anygram/_core/_cyutility.c"))
    return cythonize(
        modules,
        include_path=["ext"],
        build_dir="build/checked" if CHECKED else "build/cython",
        shared_utility_qualified_name=UTILITY,
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    )


if __name__ == "__main__":
    setup(
        ext_modules=compiled(),
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )
