// One line of output for each case.

#pragma once

#include <string>

#include "runner.h"

// The backend and, for LRB, its overflow mode and any grids that are not the default.
std::string describe_backend(const Case& test);

void print_text(const Dataset& dataset, const Case& test, const Result& result);
void print_json(const Dataset& dataset, const Case& test, const Result& result);
