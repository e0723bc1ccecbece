"""Answers to another package's name, when the user asks.

Each name has a folder under stand_ins/ with a module of that name, and its metadata. Putting
the folder on the path, and not the module in `sys.modules`, also serves spawned workers,
`find_spec` and `importlib.metadata`.
"""

import os
import runpy
import sys
from pathlib import Path


def stand_in(*names: str) -> None:
    for name in names:
        folder = str(Path(__file__).with_name("stand_ins") / f"for_{name}")
        sys.path[:] = [folder, *(entry for entry in sys.path if entry != folder)]
        inherited = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        others = [entry for entry in inherited if entry not in ("", folder)]
        os.environ["PYTHONPATH"] = os.pathsep.join([folder, *others])
        for module in [module for module in sys.modules if module.partition(".")[0] == name]:
            del sys.modules[module]


def run(command: str, *names: str) -> None:
    """Runs the script or module on the command line, as Python would, with stand-ins in place."""
    module = sys.argv[1:2] == ["-m"]
    arguments = sys.argv[1 + module :]
    if not arguments or not (module or os.path.exists(arguments[0])):
        missing = f"there is no script {arguments[0]}\n" if arguments else ""
        sys.exit(f"{missing}usage: python -m {command} (SCRIPT | -m MODULE) [ARGUMENT...]")
    sys.argv[:] = arguments
    if not module and not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(arguments[0]))
    stand_in(*names)
    if module:
        runpy.run_module(arguments[0], run_name="__main__", alter_sys=True)
    else:
        runpy.run_path(arguments[0], run_name="__main__")
