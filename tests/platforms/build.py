"""Builds the package with any compiler: python build.py PLATFORM FOLDER COMPILER [FLAG...]

PLATFORM is a name such as win-amd64 or linux-aarch64, and FOLDER gets the package. The flags come
after those of setup.py, and must name the target Python's headers. Only what changed is compiled.
"""

import hashlib
import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


def main(platform, folder, compiler, *flags):
    folder = Path(folder).resolve()
    os.chdir(ROOT)
    setup = runpy.run_path("setup.py")
    headers = b"".join(path.read_bytes() for path in sorted(Path("ext").rglob("*.h")))
    cache = Path("build/kernels")
    cache.mkdir(parents=True, exist_ok=True)
    shutil.rmtree(folder / "anygram", ignore_errors=True)
    unwanted = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree("src/anygram", folder / "anygram", ignore=unwanted)
    suffix = ".pyd" if platform.startswith("win") else ".abi3.so"
    for module in setup["compiled"](platform=platform, processes=0):
        (source,) = module.sources
        command = [compiler, "-shared", "-fPIC", "-fwrapv", "-DNDEBUG", source]
        command += [f"-I{path}" for path in module.include_dirs]
        command += [f"-D{name}={value}" for name, value in module.define_macros]
        command += [*module.extra_compile_args, *flags]
        inputs = repr(command).encode() + headers + Path(source).read_bytes()
        built = cache / hashlib.sha256(inputs).hexdigest()
        if not built.exists():
            print("compiling", module.name, flush=True)
            subprocess.run([*command, "-o", built.with_suffix(suffix)], check=True)
            built.with_suffix(suffix).rename(built)
        shutil.copy(built, folder.joinpath(*module.name.split(".")).with_suffix(suffix))


if __name__ == "__main__":
    main(*sys.argv[1:])
