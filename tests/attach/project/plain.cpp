#include <cstdio>

#include "work.h"

int main(int, char** arguments) { return work(arguments[1]) && std::puts("done") >= 0 ? 0 : 1; }
