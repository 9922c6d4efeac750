# Builds the stand-ins for libcuda and libcupti, and the programs that run on them. The end-to-end
# tests call this. HEADERS is a directory from tests/setup/install.
HEADERS ?= ../../target/test-tools/headers/13.0
BUILD ?= ../../target/tmp/standin

FLAGS = -std=c++20 -g -Wall -Wextra -Werror -Wno-missing-field-initializers -pthread \
        -I. -I$(BUILD) -isystem $(HEADERS)
DRIVER = $(BUILD)/driver/libcuda.so.1
HELPERS = $(BUILD)/cupti/libnvperf_host.so $(BUILD)/cupti/libnvperf_target.so
GENERATED = $(BUILD)/callbacks.inc $(BUILD)/builtin_types.h

all: $(DRIVER) $(BUILD)/cupti/libcupti.so.13 $(BUILD)/old-cupti/libcupti.so.13 $(HELPERS) $(BUILD)/poor_disk.so \
     $(BUILD)/script $(BUILD)/allocations $(BUILD)/unmarked $(BUILD)/hazards \
     $(BUILD)/starter $(BUILD)/starter-static $(BUILD)/starter-sanitized

$(BUILD)/callbacks.inc: $(HEADERS)/cupti_driver_cbid.h
	mkdir -p $(BUILD)/driver $(BUILD)/cupti
	sed -n 's/^ *CUPTI_DRIVER_TRACE_CBID_\(cu[A-Za-z0-9_]*\) *=.*/CALLBACK(\1)/p' $< > $@

# CUPTI's headers include the runtime's types, and use none of them.
$(BUILD)/builtin_types.h: $(BUILD)/callbacks.inc
	touch $@

$(DRIVER): $(wildcard driver/*) objects.h $(GENERATED)
	$(CXX) $(FLAGS) -shared -fPIC -Wl,-soname,libcuda.so.1,-Bsymbolic $(filter %.cpp,$^) -o $@ -ldl

$(BUILD)/%.o: %.cpp objects.h $(GENERATED)
	$(CXX) $(FLAGS) -c -fPIC $< -o $@

# The old one has no range profiler.
$(BUILD)/cupti/libcupti.so.13: $(BUILD)/profiler.o
$(BUILD)/cupti/libcupti.so.13 $(BUILD)/old-cupti/libcupti.so.13: $(BUILD)/cupti.o $(DRIVER)
	mkdir -p $(@D)
	$(CXX) $(FLAGS) -shared -Wl,-soname,libcupti.so.13 $^ -o $@

$(HELPERS): $(GENERATED)
	$(CXX) -shared -x c++ /dev/null -o $@

$(BUILD)/poor_disk.so: poor_disk.cpp $(GENERATED)
	$(CXX) $(FLAGS) -shared -fPIC $< -o $@ -ldl

STARTERS = $(BUILD)/starter $(BUILD)/starter-static $(BUILD)/starter-sanitized
$(BUILD)/starter-static: FLAGS += -static
$(BUILD)/starter-sanitized: FLAGS += -fsanitize=address
$(STARTERS): programs/starter.cpp $(GENERATED)
	$(CXX) $(FLAGS) $< -o $@

$(BUILD)/unmarked: FLAGS += -O2
$(BUILD)/hazards: FLAGS += -rdynamic
$(BUILD)/%: programs/%.cpp $(wildcard programs/*.h) $(DRIVER)
	$(CXX) $(FLAGS) $< $(DRIVER) -o $@ -ldl
