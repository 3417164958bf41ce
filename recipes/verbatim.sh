#!/usr/bin/env bash
# Table 5 of the expert-attention paper on public texts, and what the default scorer and a rubric add.
# Usage: recipes/verbatim.sh [paper|default|french]...
set -euo pipefail
EXTRAS='[text]'
source "$(dirname "$0")/environment.sh"
[ $# -gt 0 ] || set -- paper default french
for part in "$@"; do
    step python "$root/recipes/verbatim.py" "$part"
done
