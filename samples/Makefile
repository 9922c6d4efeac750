# Builds the sample programs. Needs nvcc, but no GPU.
#
#   make                          sorts and segsort
#   make unmarked                 both at -O3 -g without NVTX ranges, for `launchtrace --stacks`
#   make RDC=true BUILD=DIR       with relocatable device code
#   make sorts-newcub CCCL=DIR    sorts with the CUB in DIR, which holds cub/, thrust/ and cuda/

NVCC ?= nvcc
ARCH ?= sm_90
BUILD ?= ../build/samples
NVCCFLAGS ?= -O3
RDC ?= false
CCCL ?=

FLAGS = -std=c++17 -arch=$(ARCH) -rdc=$(RDC) $(NVCCFLAGS)
UNMARKED = -O3 -g -DNVTX_DISABLE

# CUB silently leaves its ranges out when it cannot find the NVTX header. This makes it an error.
MARKED = -include nvtx3/nvToolsExt.h

PROGRAMS = sorts segsort sorts-unmarked segsort-unmarked sorts-newcub

.PHONY: all unmarked clean $(PROGRAMS)
.DELETE_ON_ERROR:

all: sorts segsort
unmarked: sorts-unmarked segsort-unmarked
$(PROGRAMS): %: $(BUILD)/%

$(BUILD)/sorts: sorts/sorts.cu
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) $(MARKED) $< -o $@

$(BUILD)/sorts-unmarked: sorts/sorts.cu
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) $(UNMARKED) $< -o $@

$(BUILD)/sorts-newcub: sorts/sorts.cu
	$(if $(wildcard $(CCCL)/cub/version.cuh),,$(error set CCCL to a directory that holds cub/version.cuh))
	@mkdir -p $(@D)
	$(NVCC) $(FLAGS) $(MARKED) -I$(CCCL) $< -o $@

SEGSORT_SOURCES = $(wildcard segsort/*.cu segsort/*.cpp segsort/*/*.cu)
SEGSORT_OBJECTS = $(addsuffix .o,$(basename $(SEGSORT_SOURCES)))

$(BUILD)/segsort: $(addprefix $(BUILD)/objects/marked/,$(SEGSORT_OBJECTS))
	$(NVCC) $(FLAGS) $^ -o $@

$(BUILD)/segsort-unmarked: $(addprefix $(BUILD)/objects/unmarked/,$(SEGSORT_OBJECTS))
	$(NVCC) $(FLAGS) $^ -o $@

define compile
@mkdir -p $(@D)
$(NVCC) $(FLAGS) $(1) -Isegsort -MMD -MP -c $< -o $@
endef

$(BUILD)/objects/marked/%.o: %.cu
	$(call compile,$(MARKED))

$(BUILD)/objects/marked/%.o: %.cpp
	$(call compile,$(MARKED))

$(BUILD)/objects/unmarked/%.o: %.cu
	$(call compile,$(UNMARKED))

$(BUILD)/objects/unmarked/%.o: %.cpp
	$(call compile,$(UNMARKED))

clean:
	rm -rf $(addprefix $(BUILD)/,$(PROGRAMS) objects)

-include $(wildcard $(BUILD)/objects/*/segsort/*.d $(BUILD)/objects/*/segsort/*/*.d)
