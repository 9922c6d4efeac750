#!/usr/bin/env bash
# Rebuilds the cubins beside it with nvcc 13. They are not linked, so they hold none of NVIDIA's code.
set -euo pipefail
cd "$(dirname "$0")"
"${NVCC:-nvcc}" -arch=sm_90 -cubin graphs.cu -o graphs.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin -rdc=true kernels.cu -o kernels.cubin
