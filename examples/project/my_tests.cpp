#include <lockstep/gtest.hpp>

TEST(MySchedule, IsRight) { EXPECT_TRUE(lockstep::passes(MY_SCHEDULE, {"--cases", "1000"})); }

TEST(APlantedFault, IsNot) {
  const auto result = lockstep::passes("planted:lost-tail", {"--ranks", "2", "--cases", "50"});
  EXPECT_FALSE(result);
  EXPECT_NE(std::string(result.message()).find("replay:"), std::string::npos);
}

#ifdef WITH_MPI
#include <mpi.h>

extern "C" int ring_allreduce(const void* input, void* output, int count, MPI_Datatype type,
                              MPI_Op op, MPI_Comm comm);

TEST(MyAllReduce, IsRight) { EXPECT_TRUE(lockstep::passes(ring_allreduce)); }
#endif
