#!/bin/bash
# Extracts a store as a Slurm array, with one task for each shard. Its arguments are those of
# `framesel extract`, and the options of sbatch override the lines below:
#
#   sbatch --array=0-15 experiments/extract.sbatch MANIFEST --video_dir=DIR --out=/shared/store
#
# Slurm requeues a task whose node fails or is preempted, and the shard then resumes. To run one
# shard of 16 again by hand: SHARDS=16 sbatch --array=5 experiments/extract.sbatch ...
#
#SBATCH --job-name=framesel
#SBATCH --array=0-3
#SBATCH --gres=gpu:1
#SBATCH --cpus-per-task=8
#SBATCH --requeue
#SBATCH --open-mode=append

framesel extract "$@" --shard="$SLURM_ARRAY_TASK_ID/${SHARDS:-$SLURM_ARRAY_TASK_COUNT}"
status=$?

# A status above 128 means that the process was killed, as by the kernel when memory runs out.
if ((status > 128 && ${SLURM_RESTART_COUNT:-0} < 5)); then
  scontrol requeue "${SLURM_ARRAY_JOB_ID}_${SLURM_ARRAY_TASK_ID}"
fi
exit $status
