# Builds the sample in both forms. Needs nvcc, but no GPU.
#
#   policies-before    both kernels for each tuning policy
#   policies-after     each kernel once

NVCC ?= nvcc
OUT_DIR ?= ../../build/samples
TARGETS ?= -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=[sm_90,compute_90]

FLAGS = -std=c++17 -O3 $(TARGETS)

.PHONY: all clean
.DELETE_ON_ERROR:

all: $(OUT_DIR)/policies-before $(OUT_DIR)/policies-after

$(OUT_DIR)/policies-before: FLAGS += -DKERNEL_PER_POLICY

$(OUT_DIR)/policies-before $(OUT_DIR)/policies-after: policies.cu
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) $< -o $@

clean:
	rm -f $(OUT_DIR)/policies-before $(OUT_DIR)/policies-after
