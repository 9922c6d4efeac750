# Adds tests in every way that CMake has. They run on the stand-in driver, which STAND_IN holds.
cmake_minimum_required(VERSION 3.25)
project(attach LANGUAGES CXX)
enable_testing()

find_package(Catch2 REQUIRED)
find_package(GTest REQUIRED)
include(Catch)
include(GoogleTest)

set(CMAKE_CXX_STANDARD 20)
add_library(work STATIC work.cpp)
target_include_directories(work SYSTEM PRIVATE ${HEADERS} ../../standin/programs)
target_link_libraries(work PUBLIC ${STAND_IN}/driver/libcuda.so.1 ${CMAKE_DL_LIBS})

add_executable(plain plain.cpp)
target_link_libraries(plain work)
add_test(NAME by_target COMMAND plain by_target)
add_test(NAME by_file COMMAND $<TARGET_FILE:plain> by_file ${PROJECT_SOURCE_DIR}/work.h)
add_test(NAME by_env COMMAND ${CMAKE_COMMAND} -E env SIZE=4 $<TARGET_FILE:plain> by_env)
add_test(NAME by_script COMMAND ${CMAKE_COMMAND} -DTEST=$<TARGET_FILE:plain> -DARGS=by_script
                                -P ${PROJECT_SOURCE_DIR}/run.cmake)
add_test(old_style plain old_style)
add_test(NAME by_output COMMAND plain by_output)
set_tests_properties(by_output PROPERTIES PASS_REGULAR_EXPRESSION "done")
add_test(NAME no_gpu COMMAND ${CMAKE_COMMAND} -E true)

add_executable(google google.cpp)
target_link_libraries(google work GTest::gtest_main)
gtest_discover_tests(google)

add_executable(catch catch.cpp)
target_link_libraries(catch work Catch2::Catch2WithMain)
# Debug information leads to the names of the cases.
target_compile_options(catch PRIVATE -g)
catch_discover_tests(catch REPORTER junit OUTPUT_DIR ${PROJECT_BINARY_DIR})
