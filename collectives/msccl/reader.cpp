// Reads MSCCL XML. The reader refuses only files that are not schedules at all. It leaves an
// incorrect schedule for the prover to report.

#include <array>
#include <charconv>
#include <map>
#include <utility>

#include <fmt/core.h>
#include <pugixml.hpp>

#include "collectives/msccl/program.hpp"
#include "collectives/support/files.hpp"
#include "collectives/types/collective.hpp"

namespace lockstep::msccl {
namespace {

constexpr std::size_t max_file_bytes = 64 << 20;
constexpr std::size_t max_xml_elements = 1 << 20;
constexpr std::size_t max_xml_attributes = 16 * max_xml_elements;
constexpr std::size_t max_attributes_per_element = 64;
constexpr int max_gpus = 1024;
constexpr std::size_t max_blocks_per_gpu = 1024;
constexpr std::int64_t max_chunks = 1 << 20;
/// These three bound the prover's time and memory.
constexpr std::uint64_t max_chunks_moved = 1 << 23;
constexpr std::uint64_t max_clock_entries = 1 << 27;
constexpr std::uint64_t max_clock_work = std::uint64_t{1} << 33;

const std::map<std::string, Instruction>& instruction_types() {
  static const std::map<std::string, Instruction> types{
      {"s", {.reads_source = true, .sends = true}},
      {"r", {.receives = true, .writes = true}},
      {"rcs", {.receives = true, .writes = true, .sends = true}},
      {"rrc", {.receives = true, .reads_source = true, .writes = true}},
      {"rrs", {.receives = true, .reads_source = true, .sends = true}},
      {"rrcs", {.receives = true, .reads_source = true, .writes = true, .sends = true}},
      {"cpy", {.reads_source = true, .writes = true}},
      {"re", {.reads_source = true, .reads_destination = true, .writes = true}},
      {"nop", {}}};
  return types;
}

class Reader {
 public:
  Reader(std::string text, const std::string& path) : text_(std::move(text)), program_{path} {}

  Program read() {
    const pugi::xml_node algo = parse();
    read_header(algo);
    std::vector<bool> seen(program_.gpus.size());
    for (const pugi::xml_node gpu : children(algo, "gpu")) {
      const auto id = static_cast<std::size_t>(number(gpu, "id", 0, program_.world() - 1));
      if (seen[id]) fail(gpu, fmt::format("there is already a <gpu> with id {}", id));
      seen[id] = true;
      read_gpu(gpu, id);
    }
    if (const auto absent = std::find(seen.begin(), seen.end(), false); absent != seen.end()) {
      fail(algo, fmt::format("ngpus is {}, but there is no <gpu> with id {}", seen.size(),
                             absent - seen.begin()));
    }
    return std::move(program_);
  }

 private:
  using Node = pugi::xml_node;

  Node parse() {
    // Check the size first, because the parser allocates a node for every tag and attribute.
    if (static_cast<std::size_t>(std::count(text_.begin(), text_.end(), '<')) > max_xml_elements ||
        static_cast<std::size_t>(std::count(text_.begin(), text_.end(), '=')) >
            max_xml_attributes) {
      throw UsageError(fmt::format("{}: has more than the limit of {} tags or {} attributes",
                                   program_.path, with_commas(max_xml_elements),
                                   with_commas(max_xml_attributes)));
    }
    const pugi::xml_parse_result result =
        document_.load_buffer(text_.data(), text_.size(), pugi::parse_default, pugi::encoding_utf8);
    if (result.status == pugi::status_no_document_element)
      throw UsageError(program_.path + ": is not an MSCCL schedule: it has no <algo> element");
    if (!result) {
      const bool at_end =
          text_.find('>', static_cast<std::size_t>(result.offset) + 1) == std::string::npos;
      throw UsageError(fmt::format("{}:{}: is not valid XML: {}{}", program_.path,
                                   line_at(result.offset), result.description(),
                                   at_end ? "; is the file cut off?" : ""));
    }
    const std::vector<Node> roots = children(document_, "algo");
    if (roots.size() > 1) fail(roots[1], "is a second <algo>; a file holds one");
    return roots[0];
  }

  /// Returns the line number of a byte offset. Offsets mostly come in ascending order, so counting
  /// resumes from the previous one.
  int line_at(std::ptrdiff_t offset) {
    const auto end =
        std::min(static_cast<std::size_t>(std::max<std::ptrdiff_t>(offset, 0)), text_.size());
    if (end < counted_to_) counted_to_ = line_breaks_ = 0;
    for (; counted_to_ < end; ++counted_to_) {
      const char letter = text_[counted_to_];
      if (letter == '\n' || (letter == '\r' && text_[counted_to_ + 1] != '\n')) ++line_breaks_;
    }
    return static_cast<int>(line_breaks_) + 1;
  }

  [[noreturn]] void fail(Node node, const std::string& problem) {
    throw UsageError(fmt::format("{}:{}: <{:.40}>: {}", program_.path, line_at(node.offset_debug()),
                                 node.name(), problem));
  }

  std::vector<Node> children(Node parent, std::string_view name) {
    std::vector<Node> nodes;
    for (const Node child : parent.children()) {
      if (child.type() != pugi::node_element) {
        // If stray text were ignored, a tag that lost its "<" would silently drop a step.
        fail(parent, fmt::format("holds stray text on line {}", line_at(child.offset_debug())));
      }
      if (std::string_view(child.name()) == "op")
        fail(child, "the runtimes do not read this dialect; write the file with <step> elements");
      if (child.name() != name) {
        fail(child, name.empty() ? "a <step> holds no elements"
                                 : fmt::format("expected <{}> here, in an MSCCL schedule", name));
      }
      refuse_repeated_attributes(child);
      nodes.push_back(child);
    }
    return nodes;
  }

  void refuse_repeated_attributes(Node node) {
    std::vector<std::string_view> names;
    for (const pugi::xml_attribute attribute : node.attributes()) {
      if (contains(names, attribute.name()))
        fail(node, fmt::format("has the attribute {:.40} twice", attribute.name()));
      names.emplace_back(attribute.name());
      if (names.size() > max_attributes_per_element)
        fail(node, fmt::format("has more than {} attributes", max_attributes_per_element));
    }
  }

  std::string text(Node node, const char* name) {
    const pugi::xml_attribute attribute = node.attribute(name);
    if (!attribute) fail(node, fmt::format("lacks the attribute {}", name));
    std::string value = attribute.value();
    value.erase(value.find_last_not_of(' ') + 1);
    return value.substr(std::min(value.find_first_not_of(' '), value.size()), 100);
  }

  int number(Node node, const char* name, std::int64_t min = INT32_MIN,
             std::int64_t max = INT32_MAX) {
    return static_cast<int>(wide_number(node, name, min, max));
  }

  std::int64_t wide_number(Node node, const char* name, std::int64_t min, std::int64_t max) {
    const std::string word = text(node, name);
    std::int64_t value = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
    if (error != std::errc() || end != word.data() + word.size() || value < min || value > max) {
      fail(node,
           fmt::format("{} is '{}', where a whole number{} is needed", name, word,
                       min == INT32_MIN ? " of 32 bits" : fmt::format(" from {} to {}", min, max)));
    }
    return value;
  }

  std::size_t choice(Node node, const char* name, const std::vector<std::string>& choices) {
    const std::string word = text(node, name);
    const auto found = std::find(choices.begin(), choices.end(), word);
    if (found == choices.end()) fail(node, unknown_word(name, word, choices));
    return static_cast<std::size_t>(found - choices.begin());
  }

  void read_header(Node algo) {
    program_.gpus.resize(static_cast<std::size_t>(number(algo, "ngpus", 1, max_gpus)));
    program_.chunks = static_cast<std::size_t>(number(algo, "nchunksperloop", 1, max_chunks));
    program_.protocol = static_cast<Protocol>(choice(algo, "proto", {"Simple", "LL", "LL128"}));
    channels_ = number(algo, "nchannels", 1, INT32_MAX);
    if (algo.attribute("maxBytes")) {
      // RCCL takes 0 to mean that there is no limit.
      const auto max = static_cast<std::uint64_t>(wide_number(algo, "maxBytes", 0, INT64_MAX));
      program_.max_bytes = max == 0 ? INT64_MAX : max;
    }
    program_.in_place = number(algo, "inplace", 0, 1) == 1;
    program_.out_of_place =
        algo.attribute("outofplace") ? number(algo, "outofplace", 0, 1) == 1 : !program_.in_place;
    if (!program_.in_place && !program_.out_of_place)
      fail(algo, "inplace and outofplace are both 0, so no call would use the file");

    using enum Collective;
    constexpr std::array known{all_reduce, reduce_scatter, reduce_scatter, all_gather, all_to_all};
    const std::size_t index =
        choice(algo, "coll",
               {"allreduce", "reduce_scatter", "reducescatter", "allgather", "alltoall",
                "alltoallv", "reduce", "broadcast", "gather", "scatter", "send", "recv", "custom"});
    program_.collective_name = text(algo, "coll");
    if (index >= known.size()) return;
    program_.collective = known[index];
    if (program_.chunks % larger_buffer_chunks(known[index], program_.world()) != 0) {
      fail(algo, fmt::format("nchunksperloop is {}, which {} ranks cannot share", program_.chunks,
                             program_.world()));
    }
  }

  void read_gpu(Node node, std::size_t id) {
    if (program_.collective) {
      const Shape shape = program_.shapes()[0];
      for (const auto& [name, size] :
           {std::pair{"i_chunks", input_count(shape.collective, shape.count, shape.world)},
            {"o_chunks", output_count(shape.collective, shape.count, shape.world)}}) {
        const auto given = static_cast<std::size_t>(number(node, name, 0, max_chunks));
        if (given != 0 && given != size)
          fail(node, fmt::format("{} is {}, where this collective has {}", name, given, size));
      }
    }
    Gpu& gpu = program_.gpus[id];
    gpu.scratch_chunks = static_cast<std::size_t>(number(node, "s_chunks", 0, max_chunks));

    const std::vector<Node> blocks = children(node, "tb");
    if (blocks.size() > max_blocks_per_gpu)
      fail(node, fmt::format("has more than the limit of {} thread blocks", max_blocks_per_gpu));
    most_blocks_seen_ = std::max(most_blocks_seen_, blocks.size());
    gpu.blocks.assign(blocks.size(), UINT32_MAX);
    for (const Node block : blocks) {
      const int block_id = number(block, "id", 0, std::ssize(blocks) - 1);
      std::uint32_t& index = gpu.blocks[static_cast<std::size_t>(block_id)];
      if (index != UINT32_MAX) fail(block, fmt::format("the id {} is taken", block_id));
      index = static_cast<std::uint32_t>(program_.blocks.size());
      read_block(block, static_cast<int>(id), block_id);
    }
  }

  void read_block(Node node, int gpu, int id) {
    Block block{.gpu = gpu,
                .id = id,
                .send_peer = number(node, "send"),
                .receive_peer = number(node, "recv"),
                .channel = number(node, "chan", 0, channels_ - 1),
                .first_step = static_cast<std::uint32_t>(program_.steps.size()),
                .line = line_at(node.offset_debug())};
    for (const Node step : children(node, "step")) {
      const std::size_t position = program_.steps.size() - block.first_step;
      if (const int stated = number(step, "s"); std::cmp_not_equal(stated, position))
        fail(step, fmt::format("s is {}, but this is step {} of its block", stated, position));
      program_.steps.push_back(read_step(step));
    }
    block.end_step = static_cast<std::uint32_t>(program_.steps.size());
    program_.blocks.push_back(block);

    const std::size_t steps = program_.steps.size();
    if (chunks_moved_ > max_chunks_moved || steps * most_blocks_seen_ > max_clock_entries ||
        steps * program_.blocks.size() > max_clock_work) {
      fail(node,
           "is beyond the limits: 2^23 for all steps' cnt together, 2^27 for steps times one "
           "GPU's blocks, and 2^33 for steps times all blocks");
    }
  }

  Instruction read_step(Node node) {
    children(node, "");
    const auto type = instruction_types().find(text(node, "type"));
    if (type == instruction_types().end()) {
      if (text(node, "type") == "ra")
        fail(node, "the runtime loads the type 'ra' but never runs it");
      std::vector<std::string> names;
      for (const auto& [name, known] : instruction_types()) names.push_back(name);
      fail(node, unknown_word("type", text(node, "type"), names));
    }
    Instruction step = type->second;
    step.type = type->first;
    step.count = number(node, "cnt");
    step.awaited_block = number(node, "depid");
    step.awaited_step = number(node, "deps");
    step.publishes = number(node, "hasdep", 0, 1) == 1;
    step.block = static_cast<std::uint32_t>(program_.blocks.size());
    step.line = line_at(node.offset_debug());
    const auto operand = [&](const char* buffer, const char* offset) {
      return Range{static_cast<Buffer>(choice(node, buffer, {"i", "o", "s"})),
                   static_cast<std::size_t>(number(node, offset)),
                   static_cast<std::size_t>(step.count)};
    };
    step.source = operand("srcbuf", "srcoff");
    step.destination = operand("dstbuf", "dstoff");
    // A count larger than any buffer is not added, because the prover reports it without moving
    // data.
    if (!step.is_nop() && step.count > 0 && step.count <= max_chunks)
      chunks_moved_ += step.source.count;
    return step;
  }

  std::string text_;
  pugi::xml_document document_;
  Program program_;
  int channels_ = 0;
  std::size_t most_blocks_seen_ = 0;
  std::uint64_t chunks_moved_ = 0;
  std::size_t counted_to_ = 0;
  std::size_t line_breaks_ = 0;
};

}  // namespace

Program parse_program(std::string text, const std::string& path) {
  return Reader(std::move(text), path).read();
}

Program read_program(const std::string& path) {
  return parse_program(read_text_file(path, max_file_bytes), path);
}

}  // namespace lockstep::msccl
