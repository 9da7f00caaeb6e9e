#include <utility>

#include "harness/output/html/sections.hpp"
#include "harness/output/text/quality_text.hpp"

namespace lockstep::html {

void add_compression(Page& page, const Sources& sources) {
  bool is_first = true;
  for (const Source& source : sources) {
    for (const JsonField& target : targets_of(source)) {
      const std::vector<QualityRow> rows = read_quality(target);
      if (rows.empty()) continue;
      const Node section = page.section("Compression");
      if (std::exchange(is_first, false)) {
        section.add("p",
                    "Measured against the exact sum. A bias is the mean error over its RMS. Bytes "
                    "are those of the busiest rank, against an uncompressed ring.");
      }
      section.add("h3", target["target"].text() + " as " + target["lossy"]["format"].text() +
                            ", from " + source.name);
      section.table(quality_table(rows));
    }
  }
}

}  // namespace lockstep::html
