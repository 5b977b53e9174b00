#!/usr/bin/env bash
# Every reward and ablation over five seeds, as one sweep. Further overrides are passed on.
set -euo pipefail

sweep() { "${PYTHON:-python}" -m sweeper -m "$@" name=rewards 'seed=range(42,47)'; }

sweep 'reward=glob(*)' "$@"
sweep reward=beta,acoer train.normalize=batch,none "$@"
for mechanism in correct_only adaptive_budget adaptive_weight; do
    sweep reward=acoer "reward.$mechanism=false" "$@"
done
