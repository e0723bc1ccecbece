"""Compiles every Cython module under ext/. The rest of the build is in pyproject.toml."""

import os
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

MSVC = sys.platform == "win32"
STABLE_ABI = not sysconfig.get_config_var("Py_GIL_DISABLED")
CHECKED = os.environ.get("ANYGRAM_BOUNDSCHECK") == "1"
UTILITY = "anygram._core._cyutility"  # the memoryview runtime, compiled once for all modules

# No fused multiply-add unless a module asks: a seed then draws the same chain on every processor.
FLAGS = ["/O2"] if MSVC else ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno"]


def avx2_flags(platform: str) -> list[str]:
    """For the modules named *_avx2. On other processors they are plain copies, never imported."""
    flags = ["-mavx2", "-mfma", "-ffp-contract=fast"]
    if platform.startswith("macosx"):  # one compiler call may build for Intel, Arm or both
        return [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    if MSVC:
        return ["/arch:AVX2"] if platform == "win-amd64" else []
    return flags if platform.endswith(("x86_64", "amd64")) else []


def extension(name: str, source: str, platform: str) -> Extension:
    vector_flags = avx2_flags(platform) if name.endswith("_avx2") else []
    return Extension(
        name,
        [source],
        include_dirs=["ext/anygram/_core"],
        extra_compile_args=FLAGS + vector_flags,
        define_macros=[("Py_LIMITED_API", "0x030B0000")] if STABLE_ABI else [],
        py_limited_api=STABLE_ABI,
    )


def compiled(platform: str, processes: int | None) -> list[Extension]:
    modules = [
        extension(".".join(path.with_suffix("").parts[1:]), path.as_posix(), platform)
        for path in sorted(Path("ext/anygram/_core").rglob("*.pyx"))
    ]
    modules.append(extension(UTILITY, "anygram/_core/_cyutility.c", platform))
    return cythonize(
        modules,
        include_path=["ext"],
        nthreads=processes,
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
        ext_modules=compiled(sysconfig.get_platform(), os.cpu_count()),
        options={
            "build_ext": {"parallel": os.cpu_count()},
            "bdist_wheel": {"py_limited_api": "cp311"} if STABLE_ABI else {},
        },
    )
