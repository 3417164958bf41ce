#!/usr/bin/env bash
# Tables 1-3 and Figure 3 of the expert-attention paper, a learning curve, and a sweep of the loss weights.
# Usage: recipes/logic-muse.sh [--runs N] [--jobs N]. Run it again to resume.
set -euo pipefail
EXTRAS='[dev]'
source "$(dirname "$0")/environment.sh"
step python "$root/recipes/logic_muse.py" "${OUT:-$root/runs/logic-muse}" "$@"
