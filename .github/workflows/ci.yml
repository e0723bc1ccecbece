name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  checks:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: bash .ci/run

  bounds-checks-and-lowest-versions:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install uv && uv venv && uv build --wheel
        env:
          ANYGRAM_BOUNDSCHECK: "1"
      - run: uv pip install --resolution lowest-direct --only-binary ":all:" -r pyproject.toml --extra all "pytest>=8"
      - run: uv pip install --no-deps dist/*.whl
      - run: .venv/bin/pytest
