# Builds the overhead benchmark's programs. Needs nvcc and CUPTI's headers, and no GPU.
NVCC ?= nvcc
ARCH ?= sm_90
BUILD ?= ../../build/bench
CUPTI_INCLUDE ?= ../../build/wheels/13.0.85/nvidia/cu13/include

all: $(addprefix $(BUILD)/,workloads floor.so callbacks.so both.so switched.so)

$(BUILD)/both.so $(BUILD)/switched.so: overhead/floor.c overhead/callbacks.c
$(BUILD)/switched.so: overhead/both.c

$(BUILD)/workloads: overhead/workloads.cu | $(BUILD)
	$(NVCC) -std=c++17 -arch=$(ARCH) -O3 -o $@ $<

$(BUILD)/%.so: overhead/%.c overhead/injection.h | $(BUILD)
	$(NVCC) -arch=$(ARCH) -O2 -shared -cudart none -Xcompiler -fPIC,-Wall -I$(CUPTI_INCLUDE) -o $@ $< -ldl

$(BUILD):
	mkdir -p $@

.PHONY: all
