"""The installed package is whole, and starts without its heavy dependencies."""

import importlib
import inspect
import re
import subprocess
import sys
import sysconfig
import tomllib
import typing
from pathlib import Path

import pytest

import anygram
from anygram._core.processor import has_avx2

PROJECT = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))[
    "project"
]
HEAVY = {"scipy", "matplotlib", "tqdm", "click", "pandas", "pyarrow", "dask"}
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
    assert not HEAVY & set(loaded)


def test_loading_and_scoring_leave_heavy_packages_alone():
    files = [str(path) for path in (Path(__file__).parent / "models").rglob("*.anygram")]
    assert files
    calls = f"[anygram.load(name).score(['a b', 'c']) for name in {files!r}]"
    loaded = python(f"import sys, anygram; {calls}; print(*sys.modules)")
    assert not HEAVY & set(loaded)


def test_a_checker_sees_every_public_name():
    source = Path(anygram.__file__).read_text("utf-8")
    imports = re.findall(r"from anygram\.([\w.]+) import (\w+) as", source)
    assert {name: home for home, name in imports if home != "version"} == anygram._HOMES


def public_calls():
    for name in anygram.__all__:
        found = getattr(anygram, name)
        if inspect.isclass(found):
            yield from (call for _, call in inspect.getmembers(found, inspect.isroutine))
        else:
            yield found


def test_no_public_call_takes_untyped_options():
    untyped = {
        call.__qualname__
        for call in public_calls()
        if getattr(call, "__module__", None) and call.__module__.startswith("anygram")
        for parameter in inspect.signature(call).parameters.values()
        if parameter.kind is parameter.VAR_KEYWORD
        and typing.get_origin(parameter.annotation) is not typing.Unpack
    }
    assert untyped == {"Classifier.set_params"}  # scikit-learn sets its signature


PROGRAM = """
from typing import assert_type
import anygram as ag
model = ag.load("m")
assert_type(model.score("a"), float)
assert_type(model.generate(temperature=0.5), str)
assert_type(model.generate(count=2, top_k=3), list[str])
assert_type(model.generate(count=2, tokens=True), list[list[str]])
assert_type(model.generate(orders=True), ag.Sample)
model.score(["a"]).mean()
model.perplexity("a.csv", field="text")
model.generate(temprature=1)  # wrong
model.perplexity("a.csv", feild="text")  # wrong
model.surprisal("a", adapt="documents")  # wrong
model.save("m", keep_txt=True)  # wrong
ag.nonsense  # wrong
"""


def test_mypy_finds_each_slip(tmp_path):
    api = pytest.importorskip("mypy.api")
    (tmp_path / "program.py").write_text(PROGRAM)
    (tmp_path / "mypy.ini").write_text(  # other libraries' types would take most of the time
        "[mypy]\nfollow_imports = skip\n[mypy-anygram.*]\nfollow_imports = silent\n"
    )
    options = ["--config-file", tmp_path / "mypy.ini", "--cache-dir", tmp_path / "cache"]
    report = api.run([*map(str, options), str(tmp_path / "program.py")])[0]
    wrong = {n for n, line in enumerate(PROGRAM.split("\n"), 1) if line.endswith("# wrong")}
    assert set(map(int, re.findall(r"program.py:(\d+): error", report))) == wrong, report


@pytest.mark.skipif(not sysconfig.get_config_var("Py_GIL_DISABLED"), reason="Python has a GIL")
def test_kernels_leave_the_gil_off():
    imports = ", ".join(f"anygram._core.{name}" for name in RUNNABLE)
    assert python(f"import sys, {imports}; print(sys._is_gil_enabled())") == ["False"]
