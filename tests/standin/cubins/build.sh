#!/usr/bin/env bash
# Rebuilds the cubins beside it with nvcc 13. They are not linked, so they hold none of NVIDIA's code.
set -euo pipefail
cd "$(dirname "$0")"
"${NVCC:-nvcc}" -arch=sm_90 -cubin graphs.cu -o graphs.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin -rdc=true kernels.cu -o kernels.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin updates.cu -o updates.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin -DVALUE=1 twins.cu -o twin_one.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin -DVALUE=2 twins.cu -o twin_two.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin compiled_block.cu -o compiled_block.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin dependent.cu -o dependent.cubin
"${NVCC:-nvcc}" -arch=sm_90 -cubin -rdc=true dependent.cu -o dependent_apart.cubin
