"""The installed package is whole, and starts without its heavy dependencies."""

import importlib
import re
import subprocess
import sys
import sysconfig
import tomllib
from pathlib import Path

import pytest

import anygram
from anygram._core.processor import has_avx2

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
PACKAGE = Path(anygram.__file__).parent


def kernels(*suffixes):
    files = (path for path in (PACKAGE / "_core").rglob("*") if path.suffix in suffixes)
    return {
        ".".join(path.relative_to(PACKAGE / "_core").parts)
        .rsplit(".", 1)[0]
        .split(".abi3")[0]
        .split(".cp")[0]
        for path in files
    }


KERNELS = kernels(".pyi")
RUNNABLE = sorted(name for name in KERNELS if has_avx2() or not name.endswith("_avx2"))


def python(code):
    return subprocess.check_output([sys.executable, "-c", code], text=True).split()


def test_every_kernel_has_a_stub_and_every_stub_a_kernel():
    assert kernels(".so", ".pyd") - {"_cyutility"} == KERNELS
    assert (PACKAGE / "py.typed").exists()


@pytest.mark.parametrize("name", RUNNABLE)
def test_kernel_imports(name):
    assert importlib.import_module(f"anygram._core.{name}").__name__ == f"anygram._core.{name}"


def test_every_public_name_exists():
    assert [name for name in anygram.__all__ if not hasattr(anygram, name)] == []


def test_the_package_is_the_version_in_the_project_file():
    assert anygram.__version__ == PROJECT["version"]


def test_errors_name_extras_that_exist():
    source = "".join(path.read_text(encoding="utf-8") for path in PACKAGE.rglob("*.py"))
    named = set(re.findall(r'require\("[\w.]+", "(\w+)"\)', source))
    assert named
    assert named <= set(PROJECT["optional-dependencies"])


def test_import_leaves_heavy_packages_alone():
    loaded = python("import sys, anygram; print(*sys.modules)")
    assert not {"scipy", "matplotlib", "tqdm", "click", "pandas", "dask"} & set(loaded)


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_kernels_leave_the_gil_off():
    imports = ", ".join(f"anygram._core.{name}" for name in RUNNABLE)
    assert python(f"import sys, {imports}; print(sys._is_gil_enabled())") == ["False"]
