// NVIDIA does not document this format. The layouts here are those that nvcc 13.0 writes.

#include "simulator/ptx/fatbin.hpp"

#include <fmt/format.h>
#include <lz4.h>
#include <zstd.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <tuple>
#include <vector>

#include "simulator/values/limits.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version;
  std::uint16_t header_bytes;
  std::uint64_t body_bytes;
};

struct FatbinEntryHeader {
  static constexpr std::uint16_t ptx = 1, machine_code = 2, link_time_code = 8;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000;
  static constexpr std::uint64_t one_architecture_only = 0x100000;  ///< The "a" of sm_90a.

  std::uint16_t kind;
  std::uint16_t version;
  std::uint32_t header_bytes;
  std::uint64_t payload_bytes;  ///< With padding.
  std::uint32_t compressed_bytes;
  std::uint32_t unused[2];
  std::uint32_t architecture;
  std::uint64_t name;
  std::uint64_t flags;
  std::uint64_t obfuscation;
  std::uint64_t decompressed_bytes;
};

static_assert(sizeof(FatbinHeader) == 16 && sizeof(FatbinEntryHeader) == 64);

struct FatbinEntry {
  FatbinEntryHeader header;
  std::span<const std::byte> payload;
};

void require_intact_fatbin(bool intact, std::string_view damage) {
  if (intact) return;
  throw Refusal(fmt::format(
      "the library's fat binary is damaged: {}. Build it again with nvcc 12 or 13", damage));
}

template <class Header>
Header fatbin_header_at(std::span<const std::byte> bytes) {
  Header header{};
  require_intact_fatbin(bytes.size() >= sizeof header, "a header is cut short");
  std::memcpy(&header, bytes.data(), sizeof header);
  return header;
}

FatbinHeader checked_fatbin_header(std::span<const std::byte> fatbin) {
  const auto header = fatbin_header_at<FatbinHeader>(fatbin);
  require_intact_fatbin(header.magic == 0xBA55ED50, "it does not start as a fat binary does");
  require_intact_fatbin(header.version == 1, "its version is not 1");
  require_intact_fatbin(header.header_bytes >= sizeof header && header.body_bytes >> 40 == 0,
                        "its header gives an impossible size");
  return header;
}

/// Removes a header and its payload from the front of `bytes`, and returns the payload.
std::span<const std::byte> take_fatbin_payload(std::span<const std::byte>& bytes,
                                               std::size_t header_bytes,
                                               std::size_t payload_bytes) {
  require_intact_fatbin(
      header_bytes <= bytes.size() && payload_bytes <= bytes.size() - header_bytes,
      "it is cut short");
  const auto payload = bytes.subspan(header_bytes, payload_bytes);
  bytes = bytes.subspan(header_bytes + payload_bytes);
  return payload;
}

std::vector<FatbinEntry> fatbin_entries(std::span<const std::byte> fatbin) {
  const FatbinHeader outer = checked_fatbin_header(fatbin);
  auto body = take_fatbin_payload(fatbin, outer.header_bytes, outer.body_bytes);
  std::vector<FatbinEntry> entries;
  while (!body.empty()) {
    const auto header = fatbin_header_at<FatbinEntryHeader>(body);
    require_intact_fatbin(header.header_bytes >= sizeof header, "an entry's header is too small");
    entries.push_back(
        {header, take_fatbin_payload(body, header.header_bytes, header.payload_bytes)});
  }
  return entries;
}

[[noreturn]] void refuse_fatbin_without_ptx(std::span<const FatbinEntry> entries) {
  std::string held = "no code";
  for (const auto& [header, payload] : entries) {
    if (header.kind == FatbinEntryHeader::link_time_code) {
      held = "code for link-time optimisation";
    } else if (header.kind == FatbinEntryHeader::machine_code) {
      held = fmt::format("machine code for sm_{}", header.architecture);
    }
  }
  throw Refusal(fmt::format(
      "the library holds {0} and no PTX, which is what the simulator runs. Give nvcc "
      "-gencode arch=compute_{1},code=compute_{1} (in CMake, CUDA_ARCHITECTURES {1}), and leave "
      "out -rdc=true, -dc and -dlto, since linking device code drops its PTX",
      held, compute_capability));
}

/// The newest PTX that the simulated GPU could run is best. Failing that, the oldest is.
auto fatbin_preference(const FatbinEntryHeader& header) {
  const std::int64_t architecture = header.architecture;
  const bool runs = architecture <= compute_capability;
  return std::tuple(header.kind == FatbinEntryHeader::ptx, runs,
                    runs ? architecture : -architecture,
                    (header.flags & FatbinEntryHeader::one_architecture_only) != 0);
}

void require_ptx_within_limit(std::size_t bytes) {
  if (bytes <= max_ptx_bytes) return;
  throw Refusal(fmt::format(
      "one source file has {} B of PTX, and the simulator's limit is {} MiB. Split the file, or "
      "instantiate fewer kernels in it",
      bytes, max_ptx_bytes >> 20));
}

std::string fatbin_entry_text(const FatbinEntry& entry) {
  const auto& [header, payload] = entry;
  const auto* stored = reinterpret_cast<const char*>(payload.data());
  if ((header.flags & (FatbinEntryHeader::zstd | FatbinEntryHeader::lz4)) == 0) {
    require_ptx_within_limit(payload.size());
    return {stored, payload.size()};
  }
  require_ptx_within_limit(
      std::max<std::size_t>(header.decompressed_bytes, header.compressed_bytes));
  require_intact_fatbin(header.compressed_bytes <= payload.size(), "its PTX is cut short");
  std::string text(header.decompressed_bytes, '\0');
  // Each library reports an error as a size that no text within the limit has.
  const std::size_t bytes =
      (header.flags & FatbinEntryHeader::zstd) != 0
          ? ZSTD_decompress(text.data(), text.size(), stored, header.compressed_bytes)
          : static_cast<std::size_t>(LZ4_decompress_safe(stored, text.data(),
                                                         static_cast<int>(header.compressed_bytes),
                                                         static_cast<int>(text.size())));
  require_intact_fatbin(bytes == text.size(), "its PTX does not decompress");
  return text;
}

}  // namespace

std::size_t fatbin_size(const void* header) {
  require_intact_fatbin(header != nullptr, "its address is null");
  const FatbinHeader checked =
      checked_fatbin_header({static_cast<const std::byte*>(header), sizeof(FatbinHeader)});
  return checked.header_bytes + checked.body_bytes;
}

std::string ptx_in(std::span<const std::byte> fatbin) {
  const std::vector<FatbinEntry> entries = fatbin_entries(fatbin);
  const auto best = std::ranges::max_element(
      entries, {}, [](const FatbinEntry& entry) { return fatbin_preference(entry.header); });
  if (best == entries.end() || best->header.kind != FatbinEntryHeader::ptx) {
    refuse_fatbin_without_ptx(entries);
  }
  std::string text = fatbin_entry_text(*best);
  text.erase(text.find_last_not_of('\0') + 1);
  if (text.find(".version") == std::string::npos) {
    throw Refusal(
        "the library's PTX is not plain text. Build it again without obfuscation, and with "
        "--compress-mode=none");
  }
  return text;
}

}  // namespace lockstep::sim
