#!/usr/bin/env bash
# A whole sweep inside one allocation, for sites that prefer one large job to many small ones:
#
#   sbatch --gres=gpu:4 --cpus-per-task=32 slurm/sweep.sbatch -m reward=beta,acoer seed=42,43
#
# Activate the environment first, or set PYTHON. Unlike cluster=slurm, this reads the configs and
# the code when the job starts, not when it is submitted.
#SBATCH --job-name=sweep
#SBATCH --time=24:00:00
#SBATCH --signal=B:USR2@300
#SBATCH --requeue
#SBATCH --open-mode=append

"${PYTHON:-python}" -m sweeper "$@" cluster=local &
sweep=$!
trap 'warned=1; kill -USR2 $sweep' USR2
trap 'warned=' TERM
wait $sweep
status=$?
while kill -0 $sweep 2>/dev/null; do
    wait $sweep
    status=$?
done
if [[ ${warned:-} && $status == 130 ]]; then
    scontrol requeue "$SLURM_JOB_ID"
fi
exit $status
