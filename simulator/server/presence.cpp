#include "simulator/server/presence.hpp"

#include <unistd.h>

#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

namespace lockstep::sim {
namespace {

std::vector<std::filesystem::path> threads_of(int process) {
  std::vector<std::filesystem::path> threads;
  std::error_code gone;
  std::filesystem::directory_iterator entry("/proc/" + std::to_string(process) + "/task", gone);
  for (; !gone && entry != end(entry); entry.increment(gone)) threads.push_back(entry->path());
  return threads;
}

bool is_asleep(int process) {
  for (const std::filesystem::path& thread : threads_of(process)) {
    // The server may itself be a thread of the process.
    if (thread.filename() == std::to_string(::gettid())) continue;
    std::string line;
    std::getline(std::ifstream(thread / "stat"), line);
    // The state follows the thread's name, which is in parentheses and may hold anything.
    const std::size_t name_end = line.rfind(") ");
    if (name_end == std::string::npos) continue;
    if (const char state = line[name_end + 2]; state == 'R' || state == 'D') return false;
  }
  return true;
}

/// One look can miss a thread that is woken while the others are read, so this takes two.
bool stays_asleep(int process) {
  if (!is_asleep(process)) return false;
  return is_asleep(process);
}

std::optional<std::chrono::nanoseconds> processor_time_of(int process) {
  clockid_t clock = 0;
  timespec time{};
  if (::clock_getcpuclockid(process, &clock) != 0 || ::clock_gettime(clock, &time) != 0) return {};
  return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

}  // namespace

int count_threads(int process) { return static_cast<int>(threads_of(process).size()); }

void Presence::renew() {
  last_look_ = std::chrono::steady_clock::now();
  first_processor_time_.reset();
  away_ = was_missed_ = false;
}

bool Presence::is_away(int process, const Channel& channel, bool has_pinned_memory) {
  if (away_ || grace_.count() == 0) return true;
  const auto now = std::chrono::steady_clock::now();
  if (now - last_look_ < grace_) return false;
  last_look_ = now;
  const auto used = processor_time_of(process);
  if (!first_processor_time_) first_processor_time_ = used;
  const auto spin = grace_ * (has_pinned_memory ? 2 : 20);
  // The channel comes last, because a rank also sleeps until we have read what it has just sent.
  away_ = (!used || *used - *first_processor_time_ >= spin || stays_asleep(process)) &&
          channel.is_quiet();
  return away_;
}

void Presence::note_progress() {
  constexpr int habitual_absences = 4;
  if (away_ && !std::exchange(was_missed_, true) && ++absences_ == habitual_absences)
    grace_ = std::chrono::milliseconds(1);
}

}  // namespace lockstep::sim
