#include <gtest/gtest.h>

#include "work.h"

TEST(Sort, Keys) { EXPECT_TRUE(work("Sort.Keys")); }

TEST(Radix_Sort, many_pairs) { EXPECT_TRUE(work("Radix_Sort.many_pairs")); }
