#!/usr/bin/env bash
# The tables of docs/benchmarks.md. Usage: recipes/benchmark.sh [DATA_SET...]. Run it again to resume.
set -euo pipefail
logs=${KTKIT_DATA:?Set KTKIT_DATA to the folder of real data}/logs
source "$(dirname "$0")/environment.sh"
out=${OUT:-$root/runs/benchmark}
[ $# -gt 0 ] || set -- logic-muse algebra2005-part statics2011 assist2009 assist2017-timed assist2015 assist2017

for name in "$@"; do
    time_is=answered models=(ktnet irt best-lr bkt)
    case $name in
        assist2017-timed) time_is=shown ;;
        assist2009 | assist2017) models+=(dkt qdkt dkvmn akt) ;;
    esac
    step ktkit preprocess "$logs/$name.csv.gz" --time-is "$time_is" -o "$out/$name.parquet" --quiet
    step ktkit evaluate "$out/$name.parquet" "${models[@]/#/--model=}" -o "$out/$name.csv" --comparison "$out/$name.md"
done

python - "$out" "$@" <<'END'
import sys
import pandas as pd
out, *names = sys.argv[1:]
means = pd.DataFrame({name: pd.read_csv(f"{out}/{name}.csv").groupby("model")["auc"].mean() for name in names})
means.sort_values(names[-1], ascending=False).to_csv(f"{out}/auc.csv", float_format="%.4f")
END
