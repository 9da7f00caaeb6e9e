#include "harness/control/messages.hpp"

#include <sstream>

#include <cereal/archives/binary.hpp>
#include <cereal/external/base64.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/utility.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

// A structured binding must name every member, so a member that is left out here fails to compile.
#define LOCKSTEP_MEMBERS(TYPE, ...)            \
  template <class Archive>                     \
  void serialize(Archive& archive, TYPE& it) { \
    auto& [__VA_ARGS__] = it;                  \
    archive(__VA_ARGS__);                      \
  }

namespace lockstep {

// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
namespace sim {
LOCKSTEP_MEMBERS(Incident, a, b, c, d, e, f)
LOCKSTEP_MEMBERS(LaunchShape, a, b, c)
LOCKSTEP_MEMBERS(Report, a, b, c, d)
}  // namespace sim
LOCKSTEP_MEMBERS(NamedType, a, b)
LOCKSTEP_MEMBERS(AllowedError, a, b)
LOCKSTEP_MEMBERS(CallLimits, a, b, c, d)
LOCKSTEP_MEMBERS(Lossy, a, b, c)
LOCKSTEP_MEMBERS(Capabilities, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w,
                 x, y)
LOCKSTEP_MEMBERS(Flow, a, b)
LOCKSTEP_MEMBERS(Pattern, a, b)
LOCKSTEP_MEMBERS(Behaviour, a, b, c, d)
LOCKSTEP_MEMBERS(Nodes, a, b)
LOCKSTEP_MEMBERS(FunctionOptions, a, b, c, d)
LOCKSTEP_MEMBERS(CodeAddress, a, b)
LOCKSTEP_MEMBERS(HeapFault, a, b, c, d, e)
LOCKSTEP_MEMBERS(Quit, a)
LOCKSTEP_MEMBERS(ModelSpec, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(OptimizerSpec, a, b, c, d, e, f, g, h, i, j, k)
LOCKSTEP_MEMBERS(SamplerSpec, a, b, c, d, e)
LOCKSTEP_MEMBERS(Dataset, a, b, c, d, e, f)
LOCKSTEP_MEMBERS(Job, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(Settings, a, b, c, d, e, f, g, h, i)
LOCKSTEP_MEMBERS(SyntheticJob, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(TrainingState, a, b, c, d, e)
LOCKSTEP_MEMBERS(TrainingRun, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(Piece, a, b)
LOCKSTEP_MEMBERS(Volume, a, b, c)
LOCKSTEP_MEMBERS(Phase, a, b, c)
LOCKSTEP_MEMBERS(StepReport, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r)
LOCKSTEP_MEMBERS(Layout, a, b, c, d, e, f, g, h)
LOCKSTEP_MEMBERS(Call, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t)
LOCKSTEP_MEMBERS(TrainingCase, a, b)
LOCKSTEP_MEMBERS(Case, a, b, c, d, e, f, g, h)
LOCKSTEP_MEMBERS(Moment, a, b)
LOCKSTEP_MEMBERS(Symptom, a, b, c, d, e, f, g, h, i, j, k)
LOCKSTEP_MEMBERS(Sample, a, b)
LOCKSTEP_MEMBERS(Mismatch, a, b, c, d)
LOCKSTEP_MEMBERS(ErrorSums, a, b, c, d, e, f)
LOCKSTEP_MEMBERS(Observation, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q)
LOCKSTEP_MEMBERS(Stop::Rank, a, b)
LOCKSTEP_MEMBERS(Stop, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o)
LOCKSTEP_MEMBERS(Observer::GuardHit, a, b, c)
LOCKSTEP_MEMBERS(Target, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(Assignment, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p)
LOCKSTEP_MEMBERS(RankLocation, a, b, c)
LOCKSTEP_MEMBERS(Hello, a, b, c)
LOCKSTEP_MEMBERS(Shape, a, b, c, d, e)
LOCKSTEP_MEMBERS(Claim, a, b)
LOCKSTEP_MEMBERS(Flaw, a, b, c, d, e)
LOCKSTEP_MEMBERS(Proof, a, b, c, d, e)
LOCKSTEP_MEMBERS(Trace::Row, a, b)
LOCKSTEP_MEMBERS(Trace::Message, a, b, c, d, e, f)
LOCKSTEP_MEMBERS(Trace, a, b)
LOCKSTEP_MEMBERS(ProofOrder, a, b, c)
LOCKSTEP_MEMBERS(ProofAnswer, a, b, c)
LOCKSTEP_MEMBERS(ScheduleExtent, a, b, c, d, e, f)
LOCKSTEP_MEMBERS(Gpus, a, b, c, d)
LOCKSTEP_MEMBERS(Description, a, b, c, d)
LOCKSTEP_MEMBERS(Refusal, a, b)
LOCKSTEP_MEMBERS(Heartbeat, a, b, c, d, e, f, g, h, i)
LOCKSTEP_MEMBERS(Crash, a, b, c, d, e, f, g, h, i, j, k)
LOCKSTEP_MEMBERS(Gather, a)
LOCKSTEP_MEMBERS(RunCase, a, b)
LOCKSTEP_MEMBERS(CallStyle, a, b, c, d)
LOCKSTEP_MEMBERS(TimedCall, a, b, c, d, e, f, g)
LOCKSTEP_MEMBERS(LinkProbe, a, b)
LOCKSTEP_MEMBERS(Timing, a, b, c, d)
// NOLINTEND(bugprone-macro-parentheses)

namespace {

template <class T>
std::string to_bytes(const T& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive{stream}(value);
  return std::move(stream).str();
}

template <class T>
T from_bytes(std::string_view bytes) {
  std::istringstream stream{std::string(bytes)};
  T value;
  cereal::BinaryInputArchive{stream}(value);
  return value;
}

}  // namespace

std::string encode(const Message& message) { return to_bytes(message); }
Message decode(std::string_view bytes) { return from_bytes<Message>(bytes); }

std::string encode(const Assignment& assignment) {
  const std::string bytes = to_bytes(assignment);
  return cereal::base64::encode(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

Assignment decode_assignment(std::string_view text) {
  return from_bytes<Assignment>(cereal::base64::decode(std::string(text)));
}

}  // namespace lockstep
