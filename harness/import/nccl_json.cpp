#include "harness/import/nccl_json.hpp"

#include <cfloat>

#include <re2/re2.h>

#include "collectives/support/json_field.hpp"
#include "collectives/support/json_limit.hpp"
#include "harness/import/log_lines.hpp"
#include "harness/import/nccl_command.hpp"
#include "harness/import/nccl_run.hpp"

namespace lockstep {
namespace {

/// Reads a number. nccl-tests writes some numbers as strings, and all of them with six decimals.
PrintedNumber read_printed_number(const JsonField& field) {
  constexpr double rounding = 0.5e-6;
  if (!field.is_text()) return {field.number(-1, DBL_MAX), rounding};
  const std::string text = field.text();
  const auto words = words_of(text);
  if (text.ends_with("nan") || text == "inf") return {};
  if (words.size() != 1 || !finite_number_in(words[0])) field.fail("expected a number");
  return {*finite_number_in(words[0]), rounding};
}

std::string text_or_empty(const JsonField& object, const char* key) {
  const auto field = object.find(key);
  return field ? printable(field->text()) : "";
}

NcclRow read_json_row(const JsonField& result, NcclRun& run) {
  NcclRow row{.bytes = result["size"].whole(0, UINT64_MAX),
              .count = result["count"].whole(0, UINT64_MAX),
              .type = printable(result["type"].text()),
              .op = text_or_empty(result, "redop"),
              .root = -1};
  if (const auto root = result.find("root"))
    row.root = static_cast<int>(std::clamp(read_printed_number(*root).value, -1.0, 1e9));
  for (const bool in_place : {false, true}) {
    const std::string key = in_place ? "in_place" : "out_of_place";
    const auto half = result.find(key);
    if (!half) continue;
    const auto cpu_time = half->find("time") ? std::nullopt : half->find("cpu_time");
    run.shows_cpu_time = cpu_time.has_value();
    NcclFigures& figures = row.figures.emplace_back(NcclFigures{
        in_place, read_printed_number(cpu_time ? *cpu_time : (*half)["time"]),
        read_printed_number((*half)["alg_bw"]), read_printed_number((*half)["bus_bw"])});
    if (const auto wrong = half->find("nwrong")) figures.wrong = read_printed_number(*wrong).value;
    if (const auto bitwise = half->find("bitwise"))
      figures.differing_bits = read_printed_number((*bitwise)["different_bits"]).value;
    if (const auto each = result.find(key + "_per_iter"))
      figures.p99 = read_printed_number((*each)["p99_us"]).value;
  }
  return row;
}

void read_config(const JsonField& config, NcclRun& run) {
  constexpr int max_per_process = 1 << 12;
  for (const char* key : {"nthreads", "ngpus"}) {
    if (const auto field = config.find(key))
      run.ranks_per_process *= field->integer(1, max_per_process);
  }
  if (const auto validation = config.find("validation"))
    run.validated = read_printed_number(*validation).value != 0;
  const auto devices = config.find("devices");
  for (const JsonField& device : devices ? devices->items() : std::vector<JsonField>()) {
    const auto rank = device.find("rank");
    const auto group = device.find("group");
    run.devices.push_back({rank ? rank->integer(0, 1 << 24) : static_cast<int>(run.devices.size()),
                           group ? group->integer(0, 1 << 24) : 0,
                           text_or_empty(device, "hostname"),
                           split(text_or_empty(device, "device_info"), '#')[0]});
  }
}

void read_footer(const JsonField& document, NcclRun& run) {
  for (const char* key : {"out_of_bounds", "bitwise_mismatches"}) {
    const auto verdict = document.find(key);
    if (!verdict) continue;
    run.has_footer = true;
    const auto count = verdict->find("count");
    const auto okay = verdict->find("okay");
    if ((count && read_printed_number(*count).value != 0) ||
        (okay && (okay->is_text() ? okay->text() == "false" : !okay->boolean())))
      run.footer_failed = true;
  }
  // Before 2026-02, nccl-tests misspelt "bandwidth" in both of these keys.
  for (const std::string word : {"bandwidth", "bandwidith"}) {
    const auto average = document.find("average_bus_" + word);
    for (const char* key : {"bandwidth", "bandwidith"}) {
      if (const auto value = average ? average->find(key) : std::nullopt)
        run.average_busbw = read_printed_number(*value).value;
    }
  }
}

/// Removes the `env` field before parsing. It may hold secrets, and an error about malformed JSON
/// could otherwise quote them.
std::string without_env(std::string_view text) {
  static const RE2 env(
      R"re("env"\s*:\s*[\[{](?:"(?:[^"\\]|\\.)*"|[^"\]}])*(?:[\]}]|"(?:[^"\\]|\\.)*$|$))re",
      RE2::Latin1);
  std::string rest(text);
  RE2::Replace(&rest, env, "\"env\": null");
  return rest;
}

}  // namespace

bool is_nccl_json(std::string_view text) {
  const std::size_t start = text.find_first_not_of(" \t\r\n");
  return start != std::string_view::npos && text[start] == '{' &&
         text.find("algbw") == std::string_view::npos &&
         text.find("# OSU") == std::string_view::npos &&
         text.find("#repetitions") == std::string_view::npos;
}

void read_nccl_json(std::string_view text, LogContext& log) {
  if (text.size() > max_json_bytes) log.refuse(0, "is larger than the limit of 64 MiB for JSON");
  const JsonField document = JsonField::parse(without_env(text), log.name);
  NcclRun run{.unit = 1e-6, .has_op_column = true};
  const JsonField results = document["results"];
  if (const auto args = document.find("args"); args && args->size() > 0) {
    run.program = printable(split(args->at(0).text(), '/').back());
    run.program_is_certain = true;
    std::vector<std::string> arguments;
    for (const JsonField& argument : args->items()) {
      if (argument.is_text()) arguments.push_back(argument.text());
    }
    run.over_ranks = over_ranks_in(arguments);
  }
  if (const auto start = document.find("start_time"); start && start->is_text())
    run.time = time_in(start->text());
  if (const auto config = document.find("config")) read_config(*config, run);
  for (const JsonField& result : results.items()) {
    NcclRow row = read_json_row(result, run);
    if (row.figures.empty()) {
      log.warn(0, "the result for " + std::to_string(row.bytes) + " bytes has no figures");
    } else {
      run.rows.push_back(std::move(row));
    }
  }
  read_footer(document, run);
  import_nccl_run(run, log);
}

}  // namespace lockstep
