# Builds the GPU suite's cases. Needs nvcc 13, and no GPU. The cases use clusters, so ARCH is sm_90
# or later. The samples must be built first.
NVCC ?= nvcc
ARCH ?= sm_90
BUILD ?= ../../build/gpu
SAMPLES ?= ../../build/samples

PROGRAMS := $(basename $(notdir $(wildcard cases/*.cu))) launches-per-thread transfers-per-thread
PROGRAMS += findings-from-ptx arena segsort-in-arena
PLUGINS := plugin_one.so plugin_two.so
HEADERS := $(wildcard cases/*.cuh cases/*.h)

HOST := -O1 -Xlinker -s
COMPILE = $(NVCC) -std=c++17 -arch=$(ARCH) -Xcompiler -Wall $(HOST) $(EXTRA) -o $@ $< $(LIBS)

all: $(addprefix $(BUILD)/,$(PROGRAMS) $(PLUGINS))

$(BUILD)/launches $(BUILD)/launches-per-thread $(BUILD)/processes: LIBS := -lcuda
$(BUILD)/endings $(BUILD)/transfers $(BUILD)/transfers-per-thread: LIBS := -lcuda
$(BUILD)/blocking $(BUILD)/blocking_copies $(BUILD)/delays $(BUILD)/identities: LIBS := -lcuda
$(BUILD)/account $(BUILD)/usage $(BUILD)/findings $(BUILD)/findings-from-ptx: LIBS := -lcuda
$(BUILD)/device_kernels: EXTRA := -rdc=true
$(BUILD)/stacks: HOST := -O2 -g

$(BUILD)/%: cases/%.cu $(HEADERS) | $(BUILD)
	$(COMPILE)

$(BUILD)/%-per-thread: cases/%.cu $(HEADERS) | $(BUILD)
	$(COMPILE) --default-stream per-thread

$(BUILD)/findings-from-ptx: override ARCH := compute_80
$(BUILD)/findings-from-ptx: cases/findings.cu $(HEADERS) | $(BUILD)
	$(COMPILE)

$(BUILD)/%.so: cases/plugin.cpp cases/plugin.h | $(BUILD)
	$(NVCC) -arch=$(ARCH) -O2 -g -shared -cudart none -Xcompiler -fPIC -DENTRY=$* -o $@ $< -lcuda

$(BUILD)/arena: arena/holder.cpp arena/arena.h | $(BUILD)
	$(COMPILE)

$(BUILD)/segsort-in-arena: arena/client.cpp arena/arena.h $(SAMPLES)/segsort | $(BUILD)
	$(COMPILE) -Xlinker --wrap=cudaMalloc,--wrap=cudaFree $$(find $(SAMPLES)/objects/marked -name '*.o')

$(BUILD):
	mkdir -p $@

.PHONY: all
