#include "properties/cases/size_ladder.hpp"

namespace lockstep {

std::set<std::string> SizeLadder::kernels_of(const std::vector<sim::LaunchShape>& launches) {
  std::set<std::string> kernels;
  for (const sim::LaunchShape& launch : launches) kernels.insert(launch.kernel);
  return kernels;
}

void SizeLadder::add(std::size_t bytes, double work,
                     const std::vector<sim::LaunchShape>& launches) {
  Rung& rung = rungs_.emplace_back(Rung{bytes, work, kernels_of(launches)});
  for (const sim::LaunchShape& launch : launches)
    rung.threads = std::max(rung.threads, launch.blocks * launch.block_threads);
}

double SizeLadder::work_for(std::size_t bytes) const {
  if (rungs_.empty()) return 0;
  const auto above = std::ranges::lower_bound(rungs_, bytes, {}, &Rung::bytes);
  if (above != rungs_.end()) return above->work;
  // Beyond the last rung, only the part of the work that has grown with the size goes on growing.
  const Rung& last = rungs_.back();
  const double fixed = std::ranges::min(rungs_, {}, &Rung::work).work;
  return fixed + (last.work - fixed) * static_cast<double>(bytes) / static_cast<double>(last.bytes);
}

std::size_t SizeLadder::bytes_for(double work) const {
  std::size_t bytes = rungs_.empty() ? 0 : rungs_.front().bytes;
  for (const Rung& rung : rungs_) {
    if (rung.work <= work) bytes = rung.bytes;
  }
  return bytes;
}

std::vector<SizeLadder::Rung> SizeLadder::kernel_changes() const {
  std::set<std::set<std::string>> seen;
  std::vector<Rung> changes;
  for (const Rung& rung : rungs_) {
    if (seen.insert(rung.kernels).second && seen.size() > 1) changes.push_back(rung);
  }
  return changes;
}

const SizeLadder::Rung& SizeLadder::below(const Rung& rung) const {
  return *std::prev(std::ranges::lower_bound(rungs_, rung.bytes, {}, &Rung::bytes));
}

std::size_t SizeLadder::bytes_beyond_grid() const {
  constexpr std::size_t vector_bytes = 16;
  const auto beyond = std::ranges::find_if(
      rungs_, [](const Rung& rung) { return rung.bytes > 2 * vector_bytes * rung.threads; });
  return beyond == rungs_.end() ? 0 : beyond->bytes;
}

}  // namespace lockstep
