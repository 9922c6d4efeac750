#if __has_include(<catch2/catch_test_macros.hpp>)
#include <catch2/catch_test_macros.hpp>
#else
#include <catch2/catch.hpp>
#endif

#include "work.h"

TEST_CASE("sorts keys") { REQUIRE(work("sorts keys")); }

TEST_CASE("sorts pairs, stably") { REQUIRE(work("sorts pairs, stably")); }

TEST_CASE("/gpu/sort/small") { REQUIRE(work("/gpu/sort/small")); }

TEST_CASE("/gpu/scan/small") { REQUIRE(work("/gpu/scan/small")); }
