#include "collectives/msccl/lowering.hpp"
#include "collectives/msccl/prover.hpp"
#include "collectives/tests/msccl_text.hpp"
#include "collectives/tests/scratch_folder.hpp"

namespace lockstep {
namespace {

using testing::AllOf;
using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

Proof prove_text(const std::string& text) {
  const msccl::Program program = msccl::parse_program(text, "a.xml");
  return msccl::prove(program, program.shapes().at(0));
}

Proof prove_blocks(const std::vector<std::string>& blocks,
                   const std::string& header = in_place_all_reduce) {
  return prove_text(two_gpu_xml(header, blocks));
}

std::vector<std::string> causes(const Proof& proof) {
  std::vector<std::string> all;
  all.reserve(proof.flaws.size());
  for (const Flaw& flaw : proof.flaws) all.push_back(name_of(flaw.cause));
  return all;
}

TEST(Msccl, ProvesARingAndCountsItsChunks) {
  const Proof proof = prove_text(two_gpu_ring());
  EXPECT_THAT(proof.flaws, IsEmpty());
  EXPECT_TRUE(proof.holds(Obligation::identity));
  EXPECT_EQ(proof.sent.at(1).elements, 2);
}

TEST(Msccl, AStepThatOnlySendsLeavesTheOwnersChunkUnreduced) {
  EXPECT_THAT(prove_blocks({"0; s ip ip; rrs im im; r ip ip"}).flaws.at(0).message,
              HasSubstr("rank 0: output[0] lacks the input of rank 1"));
}

TEST(Msccl, AnAllToAllMustSendEachPeerItsOwnShare) {
  const std::string header = R"(coll="alltoall" proto="Simple" nchunksperloop="2" inplace="0")";
  EXPECT_THAT(prove_blocks({"0; s ip om; r im op; cpy im om"}, header).flaws, IsEmpty());
  EXPECT_THAT(causes(prove_blocks({"0; s im om; r im op; cpy im om"}, header)),
              ElementsAre("misplaced-data"));
  EXPECT_THAT(causes(prove_blocks({"0; s ip om; r im op"}, header)), ElementsAre("unwritten"));
}

TEST(Msccl, ProvesTheOtherCollectivesInBothPlacements) {
  for (const auto& [header, block] : std::vector<std::pair<std::string, std::string>>{
           {R"(coll="allgather")", "0; cpy i0 om; s i0 i0; r op op"},
           {R"(coll="reduce_scatter")", "0; s ip ip; rrc im o0"},
           {R"(coll="allreduce")", "0; s ip ip; rrcs im om; r op op"}}) {
    const auto program = std::make_shared<msccl::Program>(msccl::parse_program(
        two_gpu_xml(header + R"( proto="LL" nchunksperloop="2" inplace="1" outofplace="1")",
                    {block}),
        "a.xml"));
    ASSERT_EQ(program->shapes().size(), 2);
    for (Shape shape : program->shapes()) {
      EXPECT_THAT(msccl::prove(*program, shape).flaws, IsEmpty()) << header;
      // The lowered schedule must be correct too, even at counts for which the chunks need padding.
      for (shape.count = 0; shape.count < 6; ++shape.count)
        EXPECT_TRUE(prove(msccl::lower(program), shape).holds(Obligation::provenance)) << header;
    }
  }
}

TEST(Msccl, OutOfPlaceCopiesNothingImplicitly) {
  const std::string header = R"(coll="allgather" proto="LL" nchunksperloop="2" inplace="0")";
  EXPECT_THAT(causes(prove_blocks({"0; s i0 i0; r op op"}, header)), ElementsAre("unwritten"));
  EXPECT_THAT(causes(prove_blocks({"0; s i0 i0; r i0 i0"}, header)), ElementsAre("input-changed"));
}

TEST(Msccl, NamesBothSidesOfARace) {
  const std::string sender = "0; s i0 i0 x2";
  EXPECT_THAT(prove_blocks({sender, "0; r s0 s0 x2; re s0 i0 x2 @0.0"}).flaws, IsEmpty());
  // The reduction may overwrite what the other block has yet to send.
  EXPECT_THAT(prove_blocks({sender, "0; r s0 s0 x2; re s0 i0 x2"}).flaws.at(0).message,
              AllOf(HasSubstr("a.xml:4 (rank 0, block 0, step 0) reads input[0..1]"),
                    HasSubstr("a.xml:8 (rank 0, block 1, step 1) writes input[0..1]")));
}

TEST(Msccl, OrderPassesThroughTheOtherGpu) {
  // Block 1 overwrites the chunk that block 0 sent, but only with the peer's reply to that send.
  EXPECT_THAT(prove_blocks({"0; s ip ip", "1; r ip ip", "0; rrc im im", "1; s im im @2.0"}).flaws,
              IsEmpty());
  EXPECT_THAT(causes(prove_blocks({"0; s ip ip", "1; r ip ip", "0; rrc im im", "1; s im im"})),
              Contains("race"));
}

TEST(Msccl, BufferingIsBoundedByTheProtocol) {
  const std::string block = "0; s i0 i0; s i1 i1; s i1 i1; rrc i0 i0; rrc i1 i1; r s0 s0";
  EXPECT_THAT(prove_blocks({block}).flaws.at(0).message,
              AllOf(HasSubstr("wait cycle of 2 blocks"), HasSubstr("whose 2 buffers are full")));
  EXPECT_THAT(prove_blocks({block}, replaced(in_place_all_reduce, "Simple", "LL")).flaws,
              IsEmpty());
}

TEST(Msccl, ADeadlockOfLargeCallsAloneIsAWarning) {
  const Proof proof = prove_blocks({"0; s i0 i0 x3; rrc i0 i0 x3"},
                                   replaced(in_place_all_reduce, "\"2\"", "\"3\""));
  EXPECT_THAT(causes(proof), ElementsAre("deadlock-at-large-sizes"));
  EXPECT_FALSE(proof.has_violation());
}

TEST(Msccl, ADeadlockThatMaxBytesRulesOutIsNoWarning) {
  // A connection buffers two pieces. Three chunks fit in them if a piece of 2 MiB holds two chunks.
  for (const auto& [max_bytes, warns] :
       {std::pair{4096, false}, {3 << 20, false}, {(3 << 20) + 1, true}, {0, true}}) {
    const std::string header =
        replaced(in_place_all_reduce, "\"2\"", fmt::format(R"("3" maxBytes="{}")", max_bytes));
    EXPECT_EQ(prove_blocks({"0; s i0 i0 x3; rrc i0 i0 x3"}, header).flaws.size(), warns ? 1 : 0)
        << max_bytes;
  }
}

TEST(Msccl, FindsEachBrokenRule) {
  for (const auto& [blocks, cause] : std::vector<std::pair<std::vector<std::string>, std::string>>{
           {{"0; s i1 i1 x2"}, "out-of-bounds"},
           {{"0; s i-1 i0"}, "out-of-bounds"},
           {{"0; r i0 s8"}, "out-of-bounds"},
           {{"0; s i0 i0 x0"}, "out-of-bounds"},
           {{"0; cpy s0 s1 x2"}, "race"},
           {{"0; s i0 i0"}, "unmatched-transfer"},
           {{"0; s i0 i0", "1; r s0 s0"}, "unmatched-transfer"},
           {{"0; s i0 i0; r s0 s0 x2"}, "lengths-differ"},
           {{"0; re s0 i0; re s1 i0 x2"}, "lengths-differ"},
           {{"0; s i0 i0", "0; s i0 i0"}, "shared-connection"},
           {{"0; r s0 s0; s i0 i0"}, "deadlock"},
           {{"0; cpy i0 s0 @1.0", "1; cpy i0 s1 @0.0"}, "deadlock"},
           {{"0; cpy i0 s0 @1.0"}, "bad-dependency"},
           {{"0; nop i0 i0; cpy i0 s0"}, "bad-dependency"},
           {{"0; cpy i0 s0", "1; nop i0 i0 @0.0"}, "bad-dependency"},
           {{"0; cpy i0 s0", "1; nop i0 i0 @0.0; cpy i0 s1"}, "bad-dependency"}}) {
    EXPECT_THAT(causes(prove_blocks(blocks)), ElementsAre(cause)) << joined(blocks);
  }
  const std::string awaiting =
      two_gpu_xml(in_place_all_reduce, {"0; cpy i0 s0", "1; cpy s0 s1 @0.0"});
  EXPECT_THAT(prove_text(replaced(awaiting, "hasdep=\"1\"", "hasdep=\"0\"")).flaws.at(0).message,
              HasSubstr("hasdep is 0"));
  EXPECT_THAT(causes(prove_text(replaced(two_gpu_ring(), "send=\"1\"", "send=\"0\""))),
              ElementsAre("no-such-peer"));
}

TEST(Msccl, IgnoresOperandsThatAStepDoesNotUse) {
  EXPECT_THAT(prove_blocks({"0; s ip s99; rrcs im im; r s-1 ip"}).flaws, IsEmpty());
}

TEST(Msccl, PointsOutWhereMscclToolsAndTheRuntimeDisagree) {
  EXPECT_THAT(prove_blocks({"0; s ip ip; rrcs ip im; r ip ip"}).flaws.at(0).notes,
              Contains(HasSubstr("a likely cause: a.xml:5")));
}

TEST(Msccl, ChecksSimpleFilesInBothOrdersOfMergedReductions) {
  // As written, every rank adds (x0 + x1) + x2. But on rank 2, hasdep stops the runtime from
  // merging the two reductions, so its order differs from that of the other ranks.
  std::string text = R"(<algo ngpus="3" nchannels="1" coll="allreduce" proto="Simple"
      nchunksperloop="1" inplace="1">)";
  const auto step = [](int s, const char* type, const std::string& from, const std::string& to,
                       int block, int publishes) {
    return fmt::format(
        R"(<step s="{}" type="{}" srcbuf="{}" srcoff="{}" dstbuf="{}" dstoff="{}" cnt="1"
           depid="{}" deps="1" hasdep="{}"/>)",
        s, type, from[0], from[1], to[0], to[1], block, publishes);
  };
  for (int gpu = 0; gpu < 3; ++gpu) {
    text += fmt::format(R"(<gpu id="{}" i_chunks="1" o_chunks="0" s_chunks="3">)", gpu);
    for (int id = 0; id < 2; ++id) {
      const int peer = (gpu + 1 + id) % 3;
      text += fmt::format(R"(<tb id="{0}" send="{1}" recv="{1}" chan="0">)", id, peer) +
              step(0, "s", "i0", "i0", -1, 0) +
              step(1, "r", "i0", fmt::format("s{}", peer), -1, 1) + "</tb>";
    }
    text += R"(<tb id="2" send="-1" recv="-1" chan="0">)" +
            step(0, "cpy", "i0", fmt::format("s{}", gpu), 0, 0) + step(1, "cpy", "s0", "i0", 1, 0) +
            step(2, "re", "s1", "i0", -1, gpu == 2 ? 1 : 0) + step(3, "re", "s2", "i0", -1, 0) +
            "</tb></gpu>";
  }
  text += "</algo>";
  EXPECT_THAT(prove_text(replaced(text, "Simple", "LL")).flaws, IsEmpty());
  EXPECT_THAT(causes(prove_text(text)), ElementsAre("ranks-differ"));
}

TEST(Msccl, WarnsAboveARuntimesLimits) {
  std::string block = "0; s ip ip; rrcs im im; r ip ip";
  for (int i = 0; i < 62; ++i) block += "; cpy i0 s0";
  const Proof proof = prove_blocks({block});
  EXPECT_FALSE(proof.has_violation());
  EXPECT_EQ(proof.flaws.at(0).message, "a.xml:3 has 65 steps in a block, where RCCL allows 64");
}

TEST(MscclReader, RefusesMalformedFilesByLine) {
  const std::string good = two_gpu_ring();
  const auto with = [&](const char* from, const char* to) { return replaced(good, from, to); };
  for (const auto& [text, message] : std::vector<std::pair<std::string, std::string>>{
           {"", "no <algo> element"},
           {"{\"a\": 1}", "no <algo> element"},
           {"<html/>", "expected <algo>"},
           {good.substr(0, good.size() / 2), "cut off"},
           {good + good, "a.xml:17: <algo>: is a second <algo>"},
           {with("\"rrcs\"", "\"rrsc\""), "a.xml:5: <step>: unknown type 'rrsc'"},
           {with("\"rrcs\"", "\"ra\""), "never runs it"},
           {with("<step s=\"1\"", "<op s=\"1\""), "dialect"},
           {with("<step s=\"1\"", "step s=\"1\""), "stray text"},
           {with("step s=\"2\"", "step s=\"3\""), "a.xml:6: <step>: s is 3"},
           {with("cnt=\"1\"", "cnt=\"1.5\""), "cnt is '1.5'"},
           {with("cnt=\"1\"", "cnt=\"1\" cnt=\"2\""), "cnt twice"},
           {with(" cnt=\"1\"", ""), "lacks the attribute cnt"},
           {with("gpu id=\"1\"", "gpu id=\"0\""), "already a <gpu> with id 0"},
           {with("tb id=\"0\"", "tb id=\"1\""), "from 0 to 0"},
           {with("ngpus=\"2\"", "ngpus=\"3\""), "no <gpu> with id 2"},
           {with("ngpus=\"2\"", "ngpus=\"2000000000\""), "from 1 to 1024"},
           {with("s_chunks=\"8\"", "s_chunks=\"99999999999\""), "from 0 to 1048576"},
           {with("i_chunks=\"0\"", "i_chunks=\"5\""), "where this collective has 2"},
           {with("allreduce", "all_reduce"), "did you mean 'allreduce'"},
           {std::string(2'000'000, '<'), "limit of 1,048,576 tags"}}) {
    const std::string& malformed = text;
    EXPECT_THAT(refusal([&] { msccl::parse_program(malformed, "a.xml"); }), HasSubstr(message));
  }
}

TEST(MscclReader, ReadsFilesAsEditorsSaveThem) {
  const std::string wrong = replaced(two_gpu_ring(), "rrcs\" srcbuf=\"i\"", "rrcs\" srcbuf=\"s\"");
  const std::vector<std::string> lines = split(wrong, '\n');
  std::string wide = "\xff\xfe";
  for (const char letter : "<?xml version=\"1.0\" encoding=\"UTF-16\"?>" + wrong)
    wide += {letter, 0};
  const ScratchFolder folder;
  for (const std::string& text :
       {joined(lines, "\r\n"), joined(lines, "\r"), "\xef\xbb\xbf" + wrong, wide,
        replaced(wrong, "<gpu", "<!-- <step/> --><gpu maxcount = ' 4 '")}) {
    const msccl::Program program = msccl::read_program(folder.write("a.xml", text));
    EXPECT_THAT(msccl::prove(program, program.shapes()[0]).flaws.at(0).message,
                HasSubstr("goes wrong at a.xml:5 "));
  }
}

}  // namespace
}  // namespace lockstep
