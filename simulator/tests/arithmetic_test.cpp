#include "simulator/arithmetic/arithmetic.hpp"

#include <gtest/gtest.h>

namespace lockstep::sim {
namespace {

TEST(Arithmetic, RefusesAQualifierThatItDoesNotModel) {
  EXPECT_TRUE(find_arithmetic("add.rn.f32"));
  EXPECT_FALSE(find_arithmetic("add.rs.f32"));
}

}  // namespace
}  // namespace lockstep::sim
