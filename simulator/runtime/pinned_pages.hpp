#pragma once

#include <map>

#include "simulator/server/channel.hpp"
#include "simulator/values/work.hpp"

namespace lockstep::sim {

/// The host memory that GPUs can reach. It lies in one sparse file, which the server maps too. Each
/// byte's offset in the file is its address, so ranges that share a page need no special care.
class PinnedPages {
 public:
  PinnedPages();

  int file() const { return file_.get(); }

  /// Returns memory that holds rubbish, or 0 if there is none left.
  Address allocate(std::size_t bytes);
  /// The addresses are never used again, so a later touch faults.
  void free(Address start, std::size_t bytes);

  /// Moves the program's own memory into the file, where it is. Returns false if it is not all
  /// writable memory, and throws Refusal if other processes may share it.
  bool pin(Address start, std::size_t bytes);
  void unpin(Address start, std::size_t bytes);

 private:
  void grow_to(Address end);
  void discard(Address start, std::size_t bytes);

  File file_;
  std::size_t file_bytes_ = 0;
  std::map<Address, int> pins_;  ///< How many pinned ranges begin or end in each page.
};

}  // namespace lockstep::sim
