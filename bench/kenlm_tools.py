"""Builds KenLM from its source package on PyPI. That needs CMake, a C++ compiler and Boost."""

import importlib.util
import os
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

RELEASE = "kenlm-0.3.0"
PROGRAMS = ("lmplz", "build_binary", "query", "kenlm_benchmark")
FOLDER = Path(__file__).resolve().parents[1] / "build" / "kenlm"
PIP = [sys.executable, "-m", "pip"]
NEEDS = "apt-get install cmake g++ libboost-{program-options,system,thread,test}-dev"


def install() -> None:
    """Puts KenLM's programs on the PATH, and the peers' Python modules in this environment."""
    os.environ["PATH"] += os.pathsep + str(FOLDER / "bin")
    requirement = RELEASE.replace("-", "==")
    try:
        if not all(map(shutil.which, PROGRAMS)):
            _run(*PIP, "download", "--no-deps", "--no-binary", "kenlm", "-d", FOLDER, requirement)
            with tarfile.open(FOLDER / f"{RELEASE}.tar.gz") as archive:
                archive.extractall(FOLDER, filter="data")
            _run("cmake", "-S", FOLDER / RELEASE, "-B", FOLDER, "-DKENLM_MAX_ORDER=10")
            _run("cmake", "--build", FOLDER, f"-j{os.cpu_count()}", "--target", *PROGRAMS)
        for module, name in ("kenlm", requirement), ("markovify",) * 2, ("sklearn", "scikit-learn"):
            if importlib.util.find_spec(module) is None:
                _run(*PIP, "install", name)
    except (subprocess.CalledProcessError, FileNotFoundError) as error:
        raise SystemExit(f"could not build KenLM ({error}); on Debian, first: {NEEDS}") from error
    importlib.invalidate_caches()


def _run(*command: object) -> None:
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
