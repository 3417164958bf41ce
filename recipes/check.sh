#!/usr/bin/env bash
# Lint, type-check, build the manual's site, test, and run the papers' recipes at a reduced size. Real data is used if
# KTKIT_DATA names its folder. Arguments go to pytest, and leave out the recipes.
set -euo pipefail
EXTRAS='[dev]'
source "$(dirname "$0")/environment.sh"
cd "$root"

step ruff check .
step ruff format --check .
step mypy
step python -m recipes.tools.make_docs --check
step zensical build --strict --clean
step pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile "$@"
[ $# -gt 0 ] || step python -m recipes.tools.reproduce
