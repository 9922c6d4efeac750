#pragma once

// Runs every backend on the edge cases, prints each failure, and returns whether there was none.
bool run_self_test();
