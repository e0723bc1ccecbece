"""Chooses between the two builds of a kernel: NAME for any processor, and NAME_avx2."""

import importlib
import os
from types import ModuleType

from anygram._core.processor import has_avx2
from anygram.errors import OptionError, check_choice


def instruction_set() -> str:
    """The best that this machine runs, `avx2` or `baseline`, unless ANYGRAM_SIMD names one."""
    best = "avx2" if has_avx2() else "baseline"
    asked = os.environ.get("ANYGRAM_SIMD", "").lower() or best
    if check_choice("ANYGRAM_SIMD", asked, ("baseline", "avx2")) not in ("baseline", best):
        raise OptionError("this machine lacks AVX2 or FMA; unset ANYGRAM_SIMD")
    return asked


def load(name: str) -> ModuleType:
    """Imports the build of a kernel that suits this machine."""
    suffix = "_avx2" if instruction_set() == "avx2" else ""
    return importlib.import_module(f"anygram._core.{name}{suffix}")
