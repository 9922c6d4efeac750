#pragma once

// Makes one call. It has a second kernel if the variable REGRESS is `test`.
bool work(const char* test);
