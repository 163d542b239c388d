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

defaults:
  run:
    shell: bash

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-15, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    steps:
      - name: Keep the links that an editable install needs
        run: git config --global core.symlinks true
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - if: runner.os != 'Windows'
        run: scripts/test.sh
      - if: runner.os == 'Windows'
        run: |
          pip install -c constraints.txt --editable ".[dev]"
          pytest --numprocesses 2
        env:
          OMP_NUM_THREADS: 1

  install:
    # As a user gets it: a copy without links, the newest Python that we support, and a folder of their own.
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-15, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - run: git config --global core.symlinks false
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.14"
      - run: pip install -c constraints.txt .
      - run: cytozoo demo
        working-directory: ${{ runner.temp }}
