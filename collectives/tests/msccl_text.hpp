#pragma once

#include <fmt/core.h>

#include "collectives/support/text.hpp"

namespace lockstep {

/// Writes an MSCCL file, one tag to a line, in which two GPUs run the same blocks. A block is
/// written "CHANNEL; STEP; STEP", and a step "TYPE SOURCE DESTINATION [xCOUNT] [@BLOCK.STEP]". An
/// operand is a buffer and an offset, such as i0 or s1. As an offset, "m" stands for the GPU's own
/// id and "p" for its peer's.
inline std::string two_gpu_xml(const std::string& header, const std::vector<std::string>& blocks) {
  std::string text = fmt::format("<algo name=\"test\" ngpus=\"2\" nchannels=\"4\" {}>\n", header);
  for (int gpu = 0; gpu < 2; ++gpu) {
    text += fmt::format(" <gpu id=\"{}\" i_chunks=\"0\" o_chunks=\"0\" s_chunks=\"8\">\n", gpu);
    for (std::size_t id = 0; id < blocks.size(); ++id) {
      const std::vector<std::string> steps = split(blocks[id], ';');
      text += fmt::format("  <tb id=\"{0}\" send=\"{1}\" recv=\"{1}\" chan=\"{2}\">\n", id, 1 - gpu,
                          steps[0]);
      for (std::size_t s = 1; s < steps.size(); ++s) {
        const std::vector<std::string> words = split(steps[s].substr(1), ' ');
        const auto offset = [&](const std::string& operand) {
          return operand[1] == 'm'   ? gpu
                 : operand[1] == 'p' ? 1 - gpu
                                     : std::stoi(operand.substr(1));
        };
        std::string count = "1";
        std::vector<std::string> awaited{"-1", "-1"};
        for (std::size_t i = 3; i < words.size(); ++i) {
          if (words[i][0] == 'x') count = words[i].substr(1);
          if (words[i][0] == '@') awaited = split(words[i].substr(1), '.');
        }
        const std::string self = fmt::format("@{}.{}", id, s - 1);
        text += fmt::format(
            "   <step s=\"{}\" type=\"{}\" srcbuf=\"{}\" srcoff=\"{}\" dstbuf=\"{}\" dstoff=\"{}\" "
            "cnt=\"{}\" depid=\"{}\" deps=\"{}\" hasdep=\"{:d}\"/>\n",
            s - 1, words[0], words[1][0], offset(words[1]), words[2][0], offset(words[2]), count,
            awaited[0], awaited[1], joined(blocks).find(self) != std::string::npos);
      }
      text += "  </tb>\n";
    }
    text += " </gpu>\n";
  }
  return text + "</algo>\n";
}

inline const std::string in_place_all_reduce =
    R"(coll="allreduce" proto="Simple" nchunksperloop="2" inplace="1")";

/// Returns a ring all-reduce in which each GPU reduces one chunk and sends the result back.
inline std::string two_gpu_ring() {
  return two_gpu_xml(in_place_all_reduce, {"0; s ip ip; rrcs im im; r ip ip"});
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  return text.replace(text.find(from), from.size(), to);
}

}  // namespace lockstep
