# Sourced by the other scripts: makes .venv if need be, and puts it first on the PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

installed=.venv/installed-from.txt
if ! cat pyproject.toml constraints.txt | cmp -s - "$installed"; then
  echo "Installing cytozoo into .venv. The first time, this takes a few minutes."
  "${PYTHON:-python3}" -m venv .venv
  .venv/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --editable ".[dev]"
  # FlowKit, which the tests compare with, asks for an older pandas than it needs. "dev" has the rest of its needs.
  .venv/bin/python -m pip install --quiet --no-compile --constraint constraints.txt --no-deps FlowKit
  # pip would compile on one core, and the libraries' own tests too. Some ship files that are not Python 3.
  .venv/bin/python -m compileall -qq -j 0 -x '/tests?/' .venv/lib zoo datamodules || true
  cat pyproject.toml constraints.txt > "$installed"
fi
export PATH="$PWD/.venv/bin:$PATH"
