#include "simulator/memory/transfer.hpp"

#include <boost/align/align_up.hpp>

namespace lockstep::sim {

Transfer::Transfer(MemoryModel& model, const AddressSpace& addresses, OperationId operation,
                   const Past& past, const Work& work)
    : model_(model), addresses_(addresses) {
  agent_.join(past);
  agent_.operation = operation;
  if (const auto* const copy = std::get_if<Copy>(&work)) {
    to_ = copy->to;
    from_ = copy->from;
    bytes_ = copy->bytes;
  } else {
    const Fill& fill = std::get<Fill>(work);
    to_ = fill.to;
    fill_ = fill.value;
    bytes_ = fill.bytes;
  }
  const std::size_t share = bytes_ / (1 + model.random.below(3));
  part_bytes_ = boost::alignment::align_up(share + 1, share > page_bytes ? page_bytes : 64);
  goes_backwards_ = model.random.chance(0.5);
}

Transfer::End Transfer::find(const CopyEnd& end, std::string_view verb) const {
  const auto* const address = std::get_if<Address>(&end);
  if (!address) return {.data = std::get<1>(end)->data()};
  const Resolved resolved = addresses_.resolve(std::nullopt, *address, bytes_);
  if (const auto* const reach = std::get_if<Reach>(&resolved)) {
    return {reach->allocation, *address - reach->origin};
  }
  const Operation& operation = model_.operations[agent_.operation];
  throw Failure{
      {.kind = Incident::Kind::stray_access,
       .gpu = operation.gpu,
       .message = fmt::format("{} {} {} bytes at {}", model_.operations.who({agent_.operation}),
                              verb, bytes_, std::get<std::string>(resolved)),
       .site = std::string(operation.name)}};
}

std::size_t Transfer::move_part() {
  if (is_done()) return 0;
  // The memory may have been freed since the last part.
  const End to = find(to_, "writes");
  const End from = from_ ? find(*from_, "reads") : End{};
  const std::size_t start =
      goes_backwards_ ? (bytes_ - moved_ - 1) / part_bytes_ * part_bytes_ : moved_;
  const std::size_t part = std::min(part_bytes_, bytes_ - start);
  Accessor accessor(model_, agent_, {}, {}, Accessor::Mode::copying);
  Load load;
  if (!from_) load.data.fill(fill_);
  for_each_part(to.offset + start, part, page_bytes, [&](std::size_t at, std::size_t bytes) {
    load.bytes = bytes;
    if (from_) read(accessor, from, at - to.offset, load);
    write(accessor, to, at - to.offset, load);
  });
  moved_ += part;
  return part;
}

void Transfer::read(Accessor& accessor, const End& from, std::size_t position, Load& load) {
  load.unwritten.clear();
  if (!from.allocation) {
    std::memcpy(load.data.data(), from.data + position, load.bytes);
    return;
  }
  const std::size_t first = from.offset + position;
  for_each_part(first, load.bytes, page_bytes, [&](std::size_t at, std::size_t bytes) {
    Page& page = from.allocation->page_at(at);
    const std::size_t low = at % page_bytes;
    accessor.read_range(page, low, {&load.data[at - first], bytes});
    for (std::size_t byte = low; page.unwritten && byte < low + bytes; ++byte) {
      const unsigned mask = (*page.unwritten)[byte / cell_bytes];
      if (mask >> byte % cell_bytes & 1) {
        load.unwritten.push_back(static_cast<std::uint16_t>(page.start + byte - first));
      }
      if (mask == 0) byte |= cell_bytes - 1;
    }
  });
}

void Transfer::write(Accessor& accessor, const End& to, std::size_t position, const Load& load) {
  if (!to.allocation) {
    std::memcpy(to.data + position, load.data.data(), load.bytes);
    return;
  }
  const std::size_t first = to.offset + position;
  const std::size_t low = first % page_bytes;
  Page& page = to.allocation->bare_page_at(first);
  if (load.bytes == page_bytes) {
    accessor.note_whole_write(page);
    if (!from_ && !page.data && to.allocation->gpu >= 0) {
      page.filled_with = fill_;
      return;
    }
    if (!page.data) page.filled_with = std::byte{};
    std::memcpy(to.allocation->page_at(first).data, load.data.data(), page_bytes);
    page.unwritten.reset();
  } else {
    to.allocation->page_at(first);
    for_each_part(low, load.bytes, cell_bytes, [&](std::size_t at, std::size_t bytes) {
      std::uint64_t value = 0;
      std::memcpy(&value, &load.data[at - low], bytes);
      accessor.store({page, at, bytes, 0}, value);
    });
  }
  if (load.unwritten.empty() || to.allocation->gpu < 0) return;
  if (!page.unwritten)
    page.unwritten = std::make_unique<std::array<std::uint8_t, cells_in_a_page>>();
  for (const std::size_t place : load.unwritten) {
    (*page.unwritten)[(low + place) / cell_bytes] |= byte_mask(low + place, 1);
  }
}

}  // namespace lockstep::sim
