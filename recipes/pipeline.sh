#!/usr/bin/env bash
# TLPKT-PINN on a real log as the paper builds it, with LPKT beside it, scored on fold 0.
# Usage: recipes/pipeline.sh [LOG [PREPROCESS_OPTION...]]. With no LOG, it takes assist2017-timed from KTKIT_DATA.
set -euo pipefail
if [ $# -eq 0 ]; then
    set -- "${KTKIT_DATA:?Name a log, or set KTKIT_DATA}/logs/assist2017-timed.csv.gz" --time-is shown
fi
source "$(dirname "$0")/environment.sh"
out=${OUT:-$root/runs/pipeline}

step ktkit preprocess "$@" -o "$out/data.parquet"
cd "$out"
step ktkit mine-causality data.parquet --test-fold 0 --method intensity -o graph.parquet
step ktkit estimate-ability data.parquet --test-fold 0 -o ability.parquet --items items.parquet
step ktkit train data.parquet --test-fold 0 --model tlpkt-pinn -o tlpkt-pinn.npz \
    --graph graph.parquet --ability ability.parquet
step ktkit train data.parquet --test-fold 0 --model lpkt -o lpkt.npz
step ktkit evaluate data.parquet --model lpkt.npz --model tlpkt-pinn.npz -o scores.csv
