#include "simulator/ptx/fatbin.hpp"

#include <gmock/gmock.h>
#include <lz4.h>
#include <zstd.h>

#include <cstring>

#include "simulator/values/limits.hpp"
#include "simulator/values/report.hpp"

namespace lockstep::sim {
namespace {

using testing::HasSubstr;

template <class Field>
void set_field(std::string& bytes, std::size_t offset, Field value) {
  std::memcpy(bytes.data() + offset, &value, sizeof value);
}

std::string entry_of(std::uint16_t kind, std::uint32_t architecture, std::string payload,
                     std::uint64_t flags = 0, std::uint64_t decompressed_bytes = 0) {
  std::string header(80, '\0');
  set_field(header, 16, static_cast<std::uint32_t>(payload.size()));
  payload.resize((payload.size() + 8) / 8 * 8);
  set_field(header, 0, kind);
  set_field(header, 4, static_cast<std::uint32_t>(header.size()));
  set_field(header, 8, payload.size());
  set_field(header, 28, architecture);
  set_field(header, 40, flags);
  set_field(header, 56, decompressed_bytes);
  return header + payload;
}

std::string ptx_for(std::uint32_t architecture) {
  return entry_of(1, architecture, ".version " + std::to_string(architecture));
}

std::string fatbin_of(const std::string& entries) {
  std::string header(16, '\0');
  set_field(header, 0, std::uint64_t{0x0010'0001'BA55ED50});
  set_field(header, 8, entries.size());
  return header + entries;
}

/// Returns the PTX, or the refusal.
std::string read_fatbin(std::string_view fatbin) {
  try {
    return ptx_in(std::as_bytes(std::span(fatbin)));
  } catch (const Refusal& refusal) {
    return std::string("refused: ") + refusal.what();
  }
}

TEST(Fatbin, ChoosesTheNewestPtxThatTheGpuCouldRunOrElseTheOldest) {
  EXPECT_EQ(read_fatbin(fatbin_of(ptx_for(75) + ptx_for(100) + ptx_for(86) + ptx_for(80) +
                                  entry_of(2, 90, "ELF"))),
            ".version 86");
  EXPECT_EQ(read_fatbin(fatbin_of(ptx_for(120) + ptx_for(100) + ptx_for(103))), ".version 100");
  EXPECT_EQ(read_fatbin(fatbin_of(ptx_for(90) + entry_of(1, 90, ".version 90a", 0x100000))),
            ".version 90a");
}

TEST(Fatbin, DecompressesZstdAndLz4) {
  const std::string text = ".version 9.0" + std::string(500, '\n');
  std::string zstd(1000, '\0'), lz4(1000, '\0');
  zstd.resize(ZSTD_compress(zstd.data(), zstd.size(), text.data(), text.size(), 1));
  lz4.resize(static_cast<std::size_t>(
      LZ4_compress_default(text.data(), lz4.data(), static_cast<int>(text.size()), 1000)));
  for (const auto& packing : {std::pair(zstd, 0x8000U), std::pair(lz4, 0x2000U)}) {
    const auto claiming = [&](std::size_t bytes) {
      return read_fatbin(fatbin_of(entry_of(1, 90, packing.first, packing.second, bytes)));
    };
    EXPECT_EQ(claiming(text.size()), text);
    EXPECT_THAT(claiming(text.size() - 1), HasSubstr("does not decompress"));
    EXPECT_THAT(claiming(text.size() + 1), HasSubstr("does not decompress"));
    EXPECT_THAT(claiming(max_ptx_bytes + 1), HasSubstr("limit is 256 MiB"));
  }
}

TEST(Fatbin, NamesTheMendWhenThereIsNoPtx) {
  const std::string machine_code = read_fatbin(fatbin_of(entry_of(2, 80, "ELF")));
  EXPECT_THAT(machine_code, HasSubstr("machine code for sm_80"));
  EXPECT_THAT(machine_code, HasSubstr("-gencode arch=compute_90,code=compute_90"));
  EXPECT_THAT(machine_code, HasSubstr("-rdc=true"));
  EXPECT_THAT(read_fatbin(fatbin_of(entry_of(8, 90, "IR"))), HasSubstr("link-time optimisation"));
  EXPECT_THAT(read_fatbin(fatbin_of("")), HasSubstr("no PTX"));
  EXPECT_THAT(read_fatbin(fatbin_of(entry_of(1, 90, "\x8c\xba"))), HasSubstr("not plain text"));
}

TEST(Fatbin, RefusesEveryTruncation) {
  const std::string entries = ptx_for(90), whole = fatbin_of(entries);
  EXPECT_EQ(fatbin_size(whole.data()), whole.size());
  for (std::size_t bytes = 0; bytes < whole.size(); ++bytes) {
    EXPECT_THAT(read_fatbin(whole.substr(0, bytes)), HasSubstr("damaged"));
  }
  for (std::size_t bytes = 1; bytes < entries.size(); ++bytes) {
    EXPECT_THAT(read_fatbin(fatbin_of(entries.substr(0, bytes))), HasSubstr("damaged"));
  }
  EXPECT_THROW(fatbin_size(entries.data()), Refusal);
}

}  // namespace
}  // namespace lockstep::sim
