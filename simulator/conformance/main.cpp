// Prints a digest of each exact case, so that two GPUs can be compared even where PTX leaves the
// bits open, as it does for a NaN. Exits with 1 if the GPU and the host disagree, and with 3 if
// CUDA fails.

#include <cuda_runtime_api.h>

#include <algorithm>
#include <bit>
#include <cinttypes>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <random>

#include "simulator/conformance/case.hpp"

namespace lockstep::conformance {
namespace {

constexpr unsigned most_operands = 1 << 16;

Word mask_of(Format format) { return ~Word{0} >> (64 - format.bits); }
Word sign_of(Format format) { return Word{1} << (format.bits - 1); }
Word infinity_of(Format format) { return sign_of(format) - (Word{1} << format.fraction_bits); }
Word one_of(Format format) { return infinity_of(format) - sign_of(format) / 2; }

std::vector<Word> edges_of(Format format) {
  const Word sign = sign_of(format), normal = Word{1} << format.fraction_bits;
  const auto centres = format.fraction_bits == 0
                           ? std::vector<Word>{1, 16, 32, 64, sign - 2}
                           : std::vector<Word>{1, normal, one_of(format),
                                               one_of(format) + normal / 2, infinity_of(format)};
  std::vector<Word> edges;
  for (const Word centre : centres) {
    for (const Word near : {centre - 1, centre, centre + 1}) {
      const Word negative = format.fraction_bits == 0 ? ~near : near | sign;
      edges.insert(edges.end(), {near, negative & mask_of(format)});
    }
  }
  return edges;
}

/// Returns every pair of edges, and then seeded operands.
std::vector<Operands> operands_for(const Case& tried) {
  const Format format = tried.source;
  std::mt19937_64 random(1);
  const auto seeded = [&] {
    const Word any = random() & mask_of(format), normal = Word{1} << format.fraction_bits;
    if (random() % 2 == 0) return any;
    if (format.fraction_bits == 0) return any >> random() % static_cast<Word>(format.bits);
    return (one_of(format) - 8 * normal + any % (20 * normal)) | (any & sign_of(format));
  };
  const auto completed = [&](Word low) {
    return format.elements == 1 ? low : seeded() << format.bits | low;
  };
  const std::vector<Word> edges = edges_of(format);
  std::vector<Operands> operands;
  for (std::size_t i = 0; i < (tried.exhaustive ? most_operands : 2048); ++i) {
    Operands x{seeded(), seeded(), seeded()};
    if (i < edges.size() * edges.size()) {
      x = {edges[i / edges.size()], edges[i % edges.size()], edges[random() % edges.size()]};
    }
    operands.push_back({completed(tried.exhaustive ? i : x.a), completed(x.b), completed(x.c)});
  }
  return operands;
}

bool is_close(const Case& tried, Word got, Word expected) {
  const Format format = tried.result;
  if (got == expected) return true;
  if (format.fraction_bits == 0) return false;
  const Word got_size = got & ~sign_of(format), expected_size = expected & ~sign_of(format);
  const Word larger = std::max(got_size, expected_size),
             smaller = std::min(got_size, expected_size);
  if (larger > infinity_of(format)) return smaller > infinity_of(format);
  if ((got ^ expected) < sign_of(format) && larger - smaller <= tried.tolerance.ulps) return true;
  const auto f32 = [](Word word) { return std::bit_cast<float>(static_cast<std::uint32_t>(word)); };
  return std::abs(f32(got) - f32(expected)) < tried.tolerance.absolute;
}

bool agree(const Case& tried, Word got, Word expected) {
  const Format format = tried.result;
  for (int shift = 0; shift < format.elements * format.bits; shift += format.bits) {
    if (!is_close(tried, got >> shift & mask_of(format), expected >> shift & mask_of(format))) {
      return false;
    }
  }
  return true;
}

void require(cudaError_t error, const char* doing) {
  if (error == cudaSuccess) return;
  std::fprintf(stderr, "conformance: %s: %s\n", doing, cudaGetErrorString(error));
  std::exit(3);
}

std::vector<Word> on_gpu(const Case& tried, const std::vector<Operands>& operands) {
  std::vector<Word> results(operands.size());
  const std::size_t in_bytes = operands.size() * sizeof(Operands);
  const std::size_t out_bytes = results.size() * sizeof(Word);
  void *in = nullptr, *out = nullptr;
  require(cudaMalloc(&in, in_bytes), tried.name);
  require(cudaMalloc(&out, out_bytes), tried.name);
  require(cudaMemcpy(in, operands.data(), in_bytes, cudaMemcpyHostToDevice), tried.name);
  tried.launch(static_cast<Operands*>(in), static_cast<Word*>(out),
               static_cast<unsigned>(operands.size()));
  require(cudaGetLastError(), tried.name);
  require(cudaMemcpy(results.data(), out, out_bytes, cudaMemcpyDeviceToHost), tried.name);
  require(cudaFree(in), tried.name);
  require(cudaFree(out), tried.name);
  return results;
}

bool passes(const Case& tried) {
  const std::vector<Operands> operands = operands_for(tried);
  const std::vector<Word> results = on_gpu(tried, operands);
  Word digest = 0;
  for (std::size_t i = 0; i < operands.size(); ++i) {
    digest = std::rotl((digest ^ results[i]) * 0x9e3779b97f4a7c15, 29);
    const Operands x = operands[i];
    std::fesetround(tried.host_rounding);
    const Word expected = tried.on_host(x);
    std::fesetround(FE_TONEAREST);
    if (agree(tried, results[i], expected)) continue;
    std::printf("WRONG  %s: a = %#" PRIx64 ", b = %#" PRIx64 ", c = %#" PRIx64 " gave %#" PRIx64
                ", and the host %#" PRIx64 "\n",
                tried.name, x.a, x.b, x.c, results[i], expected);
    return false;
  }
  if (tried.tolerance.ulps == 0 && tried.tolerance.absolute == 0) {
    std::printf("%016" PRIx64 "  %s\n", digest, tried.name);
  }
  return true;
}

}  // namespace
}  // namespace lockstep::conformance

int main() {
  const auto cases = lockstep::conformance::all_cases();
  const auto passed =
      static_cast<std::size_t>(std::ranges::count_if(cases, lockstep::conformance::passes));
  std::printf("%zu of %zu cases agree with the host\n", passed, cases.size());
  return passed == cases.size() ? 0 : 1;
}
