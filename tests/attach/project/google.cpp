#include <gtest/gtest.h>

#include "work.h"

TEST(Sort, Keys) { EXPECT_TRUE(work("Sort.Keys")); }

TEST(Sort, Pairs) { EXPECT_TRUE(work("Sort.Pairs")); }
