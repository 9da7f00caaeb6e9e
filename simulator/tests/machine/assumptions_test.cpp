// Each of the five assumptions forbids an outcome that PTX allows, and only that one does.

#include <gtest/gtest.h>

#include "simulator/tests/machine/litmus.hpp"

namespace lockstep::sim::litmus {
namespace {

void expect_to_need(Assumption needed, Litmus test, Frequency race_without_it,
                    Frequency weak_without_it = sometimes) {
  for (int number = 0; number <= assumption_count; ++number) {
    test.dropped = static_cast<Assumption>(number);
    SCOPED_TRACE(testing::Message() << "without assumption " << number);
    const bool lacks = test.dropped == needed;
    expect(test, lacks ? weak_without_it : never, lacks ? race_without_it : never);
  }
}

TEST(Assumptions, AFinishedKernelsWritesAreVisibleToEveryGpu) {
  expect_to_need(Assumption::finished_kernels_are_visible,
                 {{{"st.u32 [x], 1;"},
                   {"st.volatile.u32 [y], 1;", next_kernel},
                   {await("ld.volatile.u32 t, [y]") + "ld.u32 r0, [x];", other_gpu}},
                  [](const Outcome& o) { return o.registers[2][0] == 0; }},
                 always);
}

TEST(Assumptions, AKernelsOwnFlagDoesNotSayThatItHasFinished) {
  expect({{{"st.u32 [x], 1; st.volatile.u32 [y], 1;"},
           {"", next_kernel},
           {await("ld.volatile.u32 t, [y]") + "ld.u32 r0, [x];", other_gpu}},
          [](const Outcome& o) { return o.registers[2][0] == 0; }},
         sometimes, always);
}

/// Load buffering. The machine cannot give a load a value from the future, so it only reports the
/// race.
TEST(Assumptions, ALoadNeverSeesAWriteThatFollowsItThroughFlags) {
  for (const Place place : places) {
    expect_to_need(Assumption::loads_precede_flags,
                   {{{"ld.u32 r0, [x]; st.volatile.u32 [y], 1;"},
                     {await("ld.volatile.u32 t, [y]") + "st.u32 [x], 1;", place}},
                    [](const Outcome& o) { return o.registers[0][0] == 1; }},
                   always, never);
  }
}

TEST(Assumptions, AVectorTearsOnlyBetweenItsEightBytePieces) {
  for (const Place place : places) {
    const std::vector<Thread> threads{{"mov.u32 t, 1; st.volatile.v4.u32 [x], {t, t, t, t};"},
                                      {"ld.volatile.v4.u32 {r0, r1, r2, r3}, [x];", place}};
    expect({threads, [](const Outcome& o) { return o.registers[1][0] != o.registers[1][2]; }},
           sometimes, never);
    expect_to_need(Assumption::eight_bytes_do_not_tear,
                   {threads,
                    [](const Outcome& o) {
                      const auto [a, b, c, d] = o.registers[1];
                      return a != b || c != d;
                    }},
                   never);
  }
}

TEST(Assumptions, AScalarNeverTears) {
  expect({{{"st.volatile.u64 [x], 0x100000001;"},
           {"ld.volatile.u64 u, [x]; mov.b64 {r0, r1}, u;", other_gpu}},
          [](const Outcome& o) { return o.registers[1][0] != o.registers[1][1]; },
          Assumption::eight_bytes_do_not_tear},
         never, never);
}

TEST(Assumptions, ConvergedLanesRunAnInstructionTogether) {
  const auto exchanging = [](const std::string& between) {
    return Litmus{{{"mov.u32 t, %laneid; mad.wide.u32 u, t, 4, x; st.volatile.u32 [u], 1;" +
                        between + "xor.b64 u, u, 4; ld.volatile.u32 r0, [u];",
                    same_block, 2}},
                  [](const Outcome& o) { return o.registers[0][0] == 0; },
                  Assumption::warps_stay_converged};
  };
  expect_to_need(Assumption::warps_stay_converged, exchanging(""), never);
  expect(exchanging("bar.warp.sync 3;"), never, never);
}

/// The weak outcome is a hang.
TEST(Assumptions, APlainStoreThatIsPolledArrives) {
  expect_to_need(Assumption::plain_stores_arrive,
                 {{{"st.u32 [y], 1;" + await("ld.volatile.u32 t, [z]")},
                   {await("ld.volatile.u32 t, [y]") + "st.volatile.u32 [z], 1;", other_gpu}},
                  [](const Outcome&) { return false; }},
                 sometimes);
}

TEST(Assumptions, APolledPlainStoreOrdersNoOtherLocation) {
  expect({{{"st.u32 [x], 1; st.u32 [y], 1;"},
           {await("ld.volatile.u32 t, [y]") + "ld.u32 r0, [x];", other_gpu}},
          [](const Outcome& o) { return o.registers[1][0] == 0; }},
         sometimes, always);
}

}  // namespace
}  // namespace lockstep::sim::litmus
