#include "harness/tests/fuzzing/readers.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <nlohmann/json.hpp>

#include "collectives/msccl/prover.hpp"
#include "collectives/support/files.hpp"
#include "harness/compare/baselines.hpp"
#include "harness/compare/comparison_text.hpp"
#include "harness/import/import.hpp"
#include "harness/known/known_findings.hpp"
#include "harness/metrics/exposition.hpp"
#include "harness/output/html/sections.hpp"
#include "harness/results/saved_case.hpp"
#include "harness/results/speed_file.hpp"
#include "trainers/files/job_file.hpp"
#include "trainers/files/safetensors.hpp"

namespace lockstep {
namespace {

/// An anonymous file in memory, for the readers that take a path.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes) {
    if (::write(file_.get(), bytes.data(), bytes.size()) < 0) throw std::bad_alloc();
  }

  std::string path() const { return "/proc/self/fd/" + std::to_string(file_.get()); }

 private:
  Descriptor file_{::memfd_create("input", 0)};
};

/// Compares the results with themselves and formats that, to reach the code beyond the reader.
void compare_with_itself(const SpeedResults& results) {
  format_markdown(compare({{"old", results}}, results, {.force = true}), false);
}

void read_results(std::string_view text) {
  const JsonField document = JsonField::parse(text, "input");
  html::report_of({{"input", document}}, "title");
  format_text(metrics_of(document));
  compare_with_itself(read_speed(document));
}

void read_log_text(std::string_view text) {
  SpeedResults results;
  import_log(text, "input", {.ranks = 2, .collective = "all_reduce"}, results);
  Json document = new_document("import");
  add_to(document, results);
  try {
    read_speed(JsonField::parse(document.dump(), "imported"));
  } catch (const UsageError& error) {
    throw std::logic_error(std::string("what was imported cannot be read back: ") + error.what());
  }
  compare_with_itself(results);
}

}  // namespace

void read_as(const std::string& reader, std::string_view bytes) {
  const MemoryFile file(bytes);
  if (reader == "log") return read_log_text(bytes);
  if (reader == "results") return read_results(bytes);
  if (reader == "case") {
    describe(SavedCase::read(file.path()).tried);
  } else if (reader == "known") {
    KnownFindings::read(file.path());
  } else if (reader == "job") {
    read_job(file.path());
  } else if (reader == "tensors") {
    const TensorFile tensors = TensorFile::read(file.path());
    for (const std::string& name : tensors.names()) tensors.numbers(name, tensors.shape(name));
  } else if (reader == "xml") {
    const msccl::Program program = msccl::read_program(file.path());
    for (const Shape& shape : program.shapes()) msccl::prove(program, shape, {});
  } else {
    throw std::invalid_argument("there is no reader " + reader);
  }
}

}  // namespace lockstep

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  try {
    lockstep::read_as(std::getenv("LOCKSTEP_READER"), {data, size});
  } catch (const lockstep::UsageError&) {
    return 0;
  }
  return 0;
}
