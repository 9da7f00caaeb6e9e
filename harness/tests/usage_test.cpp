#include "harness/tests/program.hpp"

namespace lockstep {
namespace {

using testing::HasSubstr;
using Usage = Program;

TEST_F(Usage, MistakesExitTwoAndSayHowToFixThem) {
  folder.write("text.so", "no library");
  const std::vector<std::pair<Words, std::string>> mistakes{
      {{}, "name a command"},
      {{"chek"}, "did you mean 'check'"},
      {{"check", "rign"}, "did you mean 'ring'"},
      {{"check", "ring@mip"}, "did you mean 'ring@mpi'"},
      {{"check", "--rank", "2"}, "did you mean '--ranks'"},
      {{"check", "--rank=2", "--help"}, "has no flag '--rank'; did you mean '--ranks'"},
      {{"bench", "ring", "-q3"}, "bench has no flag '-q3'"},
      {{"trace", "--rnks", "3", "ring"}, "did you mean '--ranks'"},
      {{"trace", "ring", "tree"}, "not expected: tree"},
      {{"check", "--ranks"}, "--ranks needs a value"},
      {{"check", "--json", "--strict"}, "--json needs a value: --json FILE"},
      {{"list", "--json", "--mpi", "mpich"}, "--json needs a value"},
      {{"check", "mpi", "--mca", "a"}, "--mca needs a value: --mca KEY VALUE"},
      {{"bench", "ring", "-b"}, "needs a value"},
      {{"train", "--device", "cdua"}, "did you mean 'cuda'"},
      {{"check", "--ranks", "0"}, "--ranks: expected a whole number from 1"},
      {{"check", "--ranks", "2-4"}, "2..4"},
      {{"check", "--ranks", "1..99999999999"}, "to 512"},
      {{"check", "--dtype", "f33"}, "did you mean 'f32'"},
      {{"check", "--op", "summ"}, "did you mean 'sum'"},
      {{"check", "--cases", "0"}, "--cases"},
      {{"check", "--time", "soon"}, "such as 500ms"},
      {{"check", "--time", "1s", "--cases", "5"}, "not both"},
      {{"check", "--json", "text.so/r.json"}, "cannot write"},
      {{"check", "--expect-traffic", "rng"}, "did you mean 'ring'"},
      {{"check", "ring", "--mca", "a", "b"}, "none is named"},
      {{"check", "mpi:lib.so"}, "mpi:LIB.so:SYMBOL"},
      {{"check", "./tex.so"}, "did you mean './text.so'"},
      {{"check", "text.so"}, "must be a shared library"},
      {{"check", "planted:lost-tial"}, "did you mean 'lost-tail'"},
      {{"prove", "planted:lost-tail"}, "is a black box"},
      {{"prove", "none.xml"}, "cannot read 'none.xml'"},
      {{"prove", "--count", "100,000"}, "a comma separates two counts"},
      {{"prove", "--count", "2^50"}, "above the limit"},
      {{"prove", "--ranks", "5000"}, "to 2048"},
      {{"prove", "hierarchical:0"}, "as in hierarchical:8"},
      {{"prove", "ring", "--ranks-per-node", "2"}, "is not named"},
      {{"trace"}, "needs a target"},
      {{"trace", "ring", "--root", "4"}, "4 is not one of 4 ranks"},
      {{"check", "ring@shm"}, "runs on threads, @mpi or @nccl"},
      {{"check", "ring", "--graphs"}, "'ring' works on host memory"},
      {{"check", "auto@mpi"}, "runs on threads, @shm, @cuda or @sim"},
      {{"check", "mpi+coll_tuned_allreduce_algorithm=4"},
       "write +OMPI_MCA_coll_tuned_allreduce_algorithm=4"},
      {{"check", "--env", "NCCL_ALGO"}, "NAME=VALUE"},
      {{"trace", "auto"}, "this is a kernel"},
      {{"train", "--device", "cuda", "--allreduce", "ring"}, "works on host memory"},
      {{"bench"}, "needs a target"},
      {{"bench", "ring", "-b", "2M", "-e", "1M"}, "-b is larger than -e"},
      {{"bench", "ring", "-e", "1G", "-i", "1"}, "take larger steps"},
      {{"bench", "ring", "--label", "target=x"}, "Lockstep's own"},
      {{"bench", "ring", "--push", "ftp://localhost"}, "address of a Pushgateway"},
      {{"import", "text.so"}, "has no table"},
      {{"compare", "text.so"}, "--to NEW"},
      {{"export", "text.so"}, "not valid JSON"},
      {{"replay"}, "needs a case file"},
      {{"replay", "none.json"}, "cannot read 'none.json'"},
      {{"replay", "text.so"}, "not valid JSON"},
      {{"train", "--strategy", "zero"}, "did you mean 'zero1'"},
      {{"train", "--ranks", "3", "--shards", "1,2"}, "one for each rank"},
      {{"train", "--shards", "1,2"}, "adds up to 3"},
      {{"train", "--delay", "9:1ms"}, "rank 9 is not one of 4"},
      {{"train", "--resume"}, "needs --checkpoint"}};
  for (const auto& [arguments, message] : mistakes) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 2) << message;
    EXPECT_THAT(ended.err, HasSubstr(message));
    EXPECT_EQ(ended.out, "") << message;
  }
}

TEST_F(Usage, HelpShowsExamples) {
  for (const Words& arguments :
       {Words{"--help"}, {"check", "--help"}, {"help", "train"}, {"replay", "-h"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 0);
    EXPECT_THAT(ended.out, HasSubstr("Examples:\n  lockstep "));
  }
  EXPECT_THAT(run({"--version"}).out, testing::MatchesRegex("lockstep [0-9]+\\.[0-9]+\\.[0-9]+\n"));
}

TEST_F(Usage, ListSaysWhatCanRun) {
  const Ended ended = run({"list"});
  EXPECT_EQ(ended.code, 0);
  EXPECT_THAT(ended.out, testing::ContainsRegex("\nring +yes"));
  EXPECT_THAT(ended.out, HasSubstr("mpi:LIB.so:SYMBOL"));
}

TEST_F(Usage, WithNoGpuItsTargetsSayWhyAndExitThree) {
  environment["CUDA_VISIBLE_DEVICES"] = "";
  for (const Words& arguments : {Words{"check", "nccl"},
                                 {"bench", "auto@cuda"},
                                 {"train", "--device", "cuda"},
                                 {"check", "--require-gpu"}}) {
    const Ended ended = run(arguments);
    EXPECT_EQ(ended.code, 3);
    EXPECT_THAT(ended.err, HasSubstr("no GPU"));
  }
  EXPECT_THAT(run({"list"}).out, testing::ContainsRegex("\nring@nccl +no +no GPU"));
  EXPECT_THAT(run({"check", "--cases", "10"}).out, HasSubstr("SKIP  nccl, ring@nccl, auto@cuda"));
}

}  // namespace
}  // namespace lockstep
