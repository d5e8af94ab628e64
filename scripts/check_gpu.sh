#!/usr/bin/env bash
# Every test that needs a CUDA GPU, then one round of the GPU benchmark. It stops within ten minutes.
#     MINNLP_DATA=corpora scripts/check_gpu.sh
set -uo pipefail
cd "$(dirname "$0")/.."
export PYTHONPATH=$PWD

# Without this, the tests would be skipped and the script would pass.
python -c "import sys, torch; torch.cuda.is_available() or sys.exit('there is no CUDA GPU here')" || exit 1

status=0
timeout 240 python -m pytest -m gpu -ra || status=1
timeout 330 python scripts/benchmarks gpu --rounds 1 || status=1
exit $status
