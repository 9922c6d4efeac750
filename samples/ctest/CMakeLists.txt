# A small CUDA project whose tests know nothing of launchtrace.
#
#   cmake -S samples/ctest -B build/ctest -DLAUNCHTRACE=/path/to/launchtrace
#   cmake --build build/ctest -j
#   ctest --test-dir build/ctest -j8
#
# With LAUNCHTRACE set, a GPU test also fails when its launches differ from its file in snapshots/.
# To see that, run ctest with SELECT_REGRESSION set to one of the names in select/regression.h.

cmake_minimum_required(VERSION 3.25)

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "GPU targets")
endif()
set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type")

project(launchtrace_sample LANGUAGES CXX CUDA)
enable_testing()

set(LAUNCHTRACE "" CACHE FILEPATH "The launchtrace that checks each GPU test; empty for none")
set(LAUNCHTRACE_ARGS "" CACHE STRING "More arguments for `launchtrace check`, such as --update")
set(LAUNCHTRACE_SNAPSHOTS "${PROJECT_SOURCE_DIR}/snapshots" CACHE PATH "Holds the snapshots")
if(LAUNCHTRACE AND NOT EXISTS "${LAUNCHTRACE}")
  message(FATAL_ERROR "LAUNCHTRACE must be the path of the program: there is no ${LAUNCHTRACE}")
endif()

set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CUDA_STANDARD 17)
link_libraries(${CMAKE_DL_LIBS}) # NVTX loads its tool at run time.

add_library(select STATIC select/radix_select.cu)
target_include_directories(select PUBLIC select)

# Builds tests/NAME_test.cu, and adds a test NAME_CASE for each of the cases that follow.
function(add_gpu_tests name)
  add_executable(${name}_test tests/${name}_test.cu)
  set(command ${name}_test)
  if(LAUNCHTRACE)
    # `launchtrace check --by-test` around ctest needs no change to the project: see docs/ci.md.
    set(command ${LAUNCHTRACE} check --snapshot ${LAUNCHTRACE_SNAPSHOTS}/{test}.snap
                --only cub::* --only radix_select::* ${LAUNCHTRACE_ARGS}
                -- $<TARGET_FILE:${name}_test>)
  endif()
  foreach(case IN LISTS ARGN)
    add_test(NAME ${name}_${case} COMMAND ${command} ${case})
    set_tests_properties(${name}_${case} PROPERTIES LABELS gpu)
  endforeach()
endfunction()

add_gpu_tests(radix_sort single_tile many_tiles)
add_gpu_tests(scan inclusive_sum)
add_gpu_tests(segmented_radix_sort keys)
add_gpu_tests(select direct captured count_below)
target_link_libraries(select_test PRIVATE select)

add_executable(digits_test tests/digits_test.cpp)
target_include_directories(digits_test PRIVATE select)
add_test(NAME digits COMMAND digits_test)
set_tests_properties(digits PROPERTIES LABELS host)
