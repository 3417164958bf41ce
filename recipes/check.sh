#!/usr/bin/env bash
# Lint, type-check and test. Arguments go to pytest. Tests on real data run if KTKIT_DATA names its folder.
set -euo pipefail
EXTRAS='[dev]'
source "$(dirname "$0")/environment.sh"
cd "$root"

step ruff check .
step ruff format --check .
step mypy
step pytest "$@"
