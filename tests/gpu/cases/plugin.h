#pragma once

#include <cuda.h>

// Launches `function` once, and says whether the driver accepted it.
using PluginEntry = bool(CUfunction function, unsigned* executions);
