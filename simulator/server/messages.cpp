#include "simulator/server/messages.hpp"

#include <boost/iostreams/device/array.hpp>
#include <boost/iostreams/device/back_inserter.hpp>
#include <boost/iostreams/stream.hpp>
#include <cereal/archives/binary.hpp>
#include <cereal/types/memory.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

// To cereal, std::byte is an enumeration, which it would write one at a time.
namespace cereal {

void save(BinaryOutputArchive& archive, const std::vector<std::byte>& bytes) {
  archive(bytes.size());
  archive.saveBinary(bytes.data(), std::ssize(bytes));
}

void load(BinaryInputArchive& archive, std::vector<std::byte>& bytes) {
  std::size_t size = 0;
  archive(size);
  bytes.resize(size);
  archive.loadBinary(bytes.data(), std::ssize(bytes));
}

}  // namespace cereal

namespace lockstep::sim {

// The structured binding stops compiling if a member is added to the type and not listed here.
// NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses.
#define LOCKSTEP_MEMBERS(Type, ...)               \
  template <class Archive>                        \
  void serialize(Archive& archive, Type& whole) { \
    auto& [__VA_ARGS__] = whole;                  \
    archive(__VA_ARGS__);                         \
  }
// NOLINTEND(bugprone-macro-parentheses)

template <class Archive, class Empty>
requires std::is_empty_v<Empty>
void serialize(Archive& /*archive*/, Empty& /*nothing*/) {}

LOCKSTEP_MEMBERS(Ticket, stream, number)
LOCKSTEP_MEMBERS(Dim3, x, y, z)
LOCKSTEP_MEMBERS(Launch, kernel, grid, block, cluster, shared, parameters, cooperative, early)
LOCKSTEP_MEMBERS(Copy, to, from, bytes)
LOCKSTEP_MEMBERS(Fill, to, bytes, value)
LOCKSTEP_MEMBERS(Conditions, seed, dropped, weak_memory)
LOCKSTEP_MEMBERS(KernelInfo::Parameter, offset, bytes)
LOCKSTEP_MEMBERS(KernelInfo, name, parameters, bytes, shared, local, max_threads, block, cluster)
LOCKSTEP_MEMBERS(Incident, kind, gpu, message, notes, site, took_effect)
LOCKSTEP_MEMBERS(LaunchShape, kernel, blocks, block_threads)
LOCKSTEP_MEMBERS(Report, incidents, launches, thread_instructions, work)
LOCKSTEP_MEMBERS(Hello, host, process, pinned_file, bystanders)
LOCKSTEP_MEMBERS(CreateStream, stream, gpu)
LOCKSTEP_MEMBERS(Enqueue, stream, work, after)
LOCKSTEP_MEMBERS(MapPinned, start, bytes)
LOCKSTEP_MEMBERS(Unmap, start, after)
LOCKSTEP_MEMBERS(AllowPeer, from_gpu, to_gpu, allowed)
LOCKSTEP_MEMBERS(Confine, start, bytes, name)
LOCKSTEP_MEMBERS(Resume, pause)
LOCKSTEP_MEMBERS(NoteEvent, event, ticket)
LOCKSTEP_MEMBERS(Range, start, bytes, gpu)
LOCKSTEP_MEMBERS(LoadedKernel, id, info)
LOCKSTEP_MEMBERS(EventState, ticket, nanoseconds)
LOCKSTEP_MEMBERS(Outcome, finished, bytes, report)
LOCKSTEP_MEMBERS(Allocate, gpu, bytes)
LOCKSTEP_MEMBERS(OpenMemory, owner, start)
LOCKSTEP_MEMBERS(LoadModule, ptx)
LOCKSTEP_MEMBERS(LoadKernel, module_id, name)
LOCKSTEP_MEMBERS(FindVariable, module_id, gpu, name)
LOCKSTEP_MEMBERS(Wait, call, tickets, until, fetch)
LOCKSTEP_MEMBERS(Meet, purpose, bytes, conditions)
LOCKSTEP_MEMBERS(ReadEvent, event)
LOCKSTEP_MEMBERS(Locate, address)
LOCKSTEP_MEMBERS(Request, number, body)
LOCKSTEP_MEMBERS(Setback, incident, is_final, report)
LOCKSTEP_MEMBERS(Answer, number, result)
LOCKSTEP_MEMBERS(PauseBegun, pause)
#undef LOCKSTEP_MEMBERS

namespace {

namespace io = boost::iostreams;

template <class Message>
std::string bytes_of(const Message& message) {
  std::string bytes;
  io::stream<io::back_insert_device<std::string>> stream(bytes);
  cereal::BinaryOutputArchive{stream}(message);
  stream.close();
  return bytes;
}

template <class Message>
Message message_in(std::string_view bytes) {
  io::stream<io::array_source> stream(bytes.data(), bytes.size());
  Message message;
  cereal::BinaryInputArchive{stream}(message);
  return message;
}

}  // namespace

std::string encode(const Request& request) { return bytes_of(request); }
std::string encode(const Reply& reply) { return bytes_of(reply); }
Request decode_request(std::string_view bytes) { return message_in<Request>(bytes); }
Reply decode_reply(std::string_view bytes) { return message_in<Reply>(bytes); }

}  // namespace lockstep::sim
