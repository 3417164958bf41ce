# Sourced by the other recipes. Makes .venv if it is missing, installs the project there and puts it on PATH.
# EXTRAS names the optional dependencies to install, as in "[dev]".

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv

if [ ! -x "$venv/bin/pip" ]; then
    python=${PYTHON:-python3}
    if ! "$python" -c 'import sys; sys.exit(sys.version_info < (3, 11))'; then
        echo "ktkit needs Python 3.11 or later. Name one with PYTHON=python3.11." >&2
        exit 1
    fi
    "$python" -m venv "$venv"
fi

# The mark is written last, so an install that was cut short is run again.
wanted=$(cat "$root/pyproject.toml" "$root/recipes/constraints.txt" | cksum)
mark=$venv/.installed${EXTRAS:-}
# [dev] holds every other extra.
if ! grep -qsx "$wanted" "$mark" "$venv/.installed[dev]"; then
    echo "Installing ktkit in $venv" >&2
    (cd "$root" && "$venv/bin/pip" install --quiet --disable-pip-version-check \
        --constraint recipes/constraints.txt --editable ".${EXTRAS:-}") >&2
    echo "$wanted" > "$mark"
fi

export PATH="$venv/bin:$PATH"

step() {
    printf '\n$ %s\n' "$*"
    "$@"
}
