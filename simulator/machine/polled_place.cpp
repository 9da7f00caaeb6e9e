#include "simulator/machine/polled_place.hpp"

#include <algorithm>
#include <cstring>

namespace lockstep::sim {
namespace {

/// The last write to one byte.
struct LastWrite {
  std::size_t offset = 0;  ///< Of the byte, within the page.
  const Write* write = nullptr;
  const Write* lost = nullptr;  ///< One that was made later, and yet lies beneath it.
};

LastWrite last_write_to(const Page& page, std::size_t offset) {
  LastWrite last{offset};
  if (!page.cells) return last;
  const Writes& writes = (*page.cells)[offset / cell_bytes].writes;
  for (auto write = writes.rbegin(); write != writes.rend(); ++write) {
    if ((write->bytes & byte_mask(offset, 1)) == 0) continue;
    if (last.write) {
      if (write->landed_early && !write->is_silent) last.lost = &*write;
      break;
    }
    last.write = &*write;
  }
  return last;
}

/// Each byte may have a writer of its own, as when byte flags are read as one word.
std::vector<LastWrite> last_writes_to(const PolledPlace& place) {
  std::vector<LastWrite> writes;
  for (std::size_t byte = 0; byte < place.warp->instruction_at(place.pc).bytes(); ++byte) {
    const LastWrite last = last_write_to(*place.page, place.offset + byte);
    if (last.write) writes.push_back(last);
  }
  return writes;
}

}  // namespace

std::string PolledPlace::where() const { return page->allocation->describe(page->start + offset); }

std::string PolledPlace::value() const {
  const Instruction& load = warp->instruction_at(pc);
  std::vector<std::uint64_t> elements(load.elements);
  for (std::size_t i = 0; i < elements.size(); ++i)
    std::memcpy(&elements[i], page->data + offset + i * load.width, load.width);
  const std::string list = fmt::format("{:#x}", fmt::join(elements, ", "));
  return elements.size() > 1 ? "{" + list + "}" : list;
}

bool PolledPlace::has_lost_a_write() const {
  return std::ranges::any_of(last_writes_to(*this), &LastWrite::lost);
}

std::vector<std::string> PolledPlace::history() const {
  constexpr std::size_t most_writes = 3;
  const Operations& operations = warp->hardware.memory.operations;
  const auto describe = [&](const Write& write, std::size_t byte) {
    return operations.describe_byte(write, static_cast<int>(byte % cell_bytes), "made");
  };
  std::vector<LastWrite> writes = last_writes_to(*this);
  if (const auto last = std::ranges::find_if(writes, &LastWrite::lost); last != writes.end()) {
    return {fmt::format(
        "the write that {} was lost: the earlier one that {} landed after it, because no release "
        "and acquire order the two",
        describe(*last->lost, last->offset), describe(*last->write, last->offset))};
  }
  // One byte stands for all that the same instruction wrote.
  std::set<std::pair<const Program*, std::uint32_t>> seen;
  std::erase_if(writes, [&](const LastWrite& last) {
    return !seen.emplace(operations[last.write->operation].program, +last.write->pc).second;
  });
  writes.resize(std::min(writes.size(), most_writes));
  std::vector<std::string> lines;
  for (const LastWrite& last : writes) {
    const std::string place = writes.size() == 1
                                  ? "there"
                                  : "to " + page->allocation->describe(page->start + last.offset);
    lines.push_back(fmt::format("the last write {} is the one that {}", place,
                                describe(*last.write, last.offset)));
  }
  return lines;
}

}  // namespace lockstep::sim
