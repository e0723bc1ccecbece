# shellcheck shell=bash
# What `wine` and `arm` share. They need Debian or Ubuntu on x86-64, and micromamba.
set -euo pipefail
root=$(cd "$(dirname "$0")/../.." && pwd)
work=$root/build/$(basename "$0")
tools=$root/build/tools

# system_packages PACKAGE...
system_packages() {
    dpkg -s "$@" >/dev/null 2>&1 && return
    local apt=(apt-get)
    ((EUID == 0)) || apt=(sudo apt-get)
    "${apt[@]}" update
    "${apt[@]}" install --yes --no-install-recommends "$@"
}

# target_python CONDA_PLATFORM WHEEL_PLATFORM SITE_PACKAGES
target_python() {
    site=$work/python/$3
    if [[ ! -x $tools/bin/uv ]]; then
        python3 -m venv "$tools"
        "$tools/bin/pip" install --quiet Cython setuptools uv
    fi
    if [[ ! -d $site ]]; then
        micromamba create --quiet --yes --prefix "$work/python" --platform "$1" \
            --override-channels --channel conda-forge python=3.11
    fi
    "$tools/bin/uv" pip install --quiet --python "$tools" --python-version 3.11 \
        --python-platform "$2" --only-binary :all: --target "$site" \
        --requirements "$root/pyproject.toml" pytest
}

# build PLATFORM COMPILER FLAG...
# Leaves us in a copy of the tests, as cibuildwheel does, with no source or corpus beside it.
build() {
    "$tools/bin/python" "$root/tests/platforms/build.py" "$1" "$site" "${@:2}"
    mkdir -p "$work/suite"
    cd "$work/suite"
    rm -rf ./*
    cp -r "$root"/{tests,docs,examples,*.md,pyproject.toml} .
    unset PYTHONPATH
}
