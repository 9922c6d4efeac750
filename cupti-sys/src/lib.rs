//! Layouts and entry points of CUPTI, the CUDA driver and NVTX.
