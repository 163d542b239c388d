#!/usr/bin/env bash
# Installs cytozoo if need be, and runs every check. Arguments go to pytest.
source "$(dirname "$0")/setup.sh"
ruff check .
ruff format --check .
lint-imports
mypy & # it would leave a core idle
typing=$!
OMP_NUM_THREADS=1 pytest --numprocesses 2 --dist worksteal -r fEs "$@"
wait "$typing"
