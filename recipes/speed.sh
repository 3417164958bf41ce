#!/usr/bin/env bash
# ktkit beside EduKTM, pyKT and pyBKT, on Linux. Usage: recipes/speed.sh [CASE...] [OPTION...]. See --help.
# The peers are installed under runs/. pyBKT's C++ part needs a compiler.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
[[ " $* " != *" --help "* ]] || exec python "$root/recipes/speed/compare.py" --help
: "${KTKIT_DATA:?Set KTKIT_DATA to the folder of real data}"
peers=$root/runs/peers bkt=$root/runs/peer-bkt

if [ ! -e "$peers/ready" ]; then
    python -m venv "$peers"
    "$peers/bin/pip" install --quiet --constraint "$root/recipes/constraints.txt" torch scikit-learn pandas tqdm
    "$peers/bin/pip" install --quiet --no-deps EduKTM==0.0.10 pykt-toolkit==0.0.38
    touch "$peers/ready"
fi
if [ ! -e "$bkt/ready" ]; then
    python -m venv "$bkt"
    "$bkt/bin/pip" install --quiet 'scikit-learn<1.6' 'pandas<2.3' 'numpy<2' pybind11 setuptools wheel requests
    "$bkt/bin/pip" install --quiet --no-binary pyBKT --no-build-isolation pyBKT==1.4.3
    touch "$bkt/ready"
fi
step python "$root/recipes/speed/compare.py" --output "$root/runs/speed.csv" "$@" --peers "$peers/bin/python" --peer-bkt "$bkt/bin/python"
