#include <cmath>

#include <fmt/core.h>
#include <nlohmann/json.hpp>

#include "harness/output/text/console.hpp"
#include "harness/output/text/speed_text.hpp"
#include "harness/plan/plan.hpp"

namespace lockstep {
namespace {

std::string whole_percent(double share) { return fmt::format("{:.0f}%", 100 * share); }

std::string gigabytes(double bytes) {
  return bytes < 1e13 ? fmt::format("{:.4g} GB", bytes / 1e9)
                      : with_commas(static_cast<std::uint64_t>(bytes / 1e9)) + " GB";
}

std::string size_text(double bytes) {
  return byte_size(static_cast<std::uint64_t>(std::min(std::round(bytes), 1e19)));
}

double received_by_server(const Plan& plan, int world) { return plan.work.gradient_bytes * world; }

/// Builds a table one cell at a time. The headings are taken from the cells of the first row.
class PlanTable {
 public:
  void start_row(const PlanRow& row) {
    table_.emplace_back();
    add_cell("ranks", with_commas(static_cast<std::size_t>(row.ranks)));
  }

  void add_cell(const std::string& heading, std::string text) {
    if (table_.size() == 2) table_[0].push_back(heading);
    table_.back().push_back(std::move(text));
  }

  /// Formats the table below its title, or returns nothing if it has only the column of ranks.
  std::string with_title(const std::string& title) const {
    return table_[0].size() > 1 ? "\n\n" + title + "\n" + format_number_table(table_) : "";
  }

 private:
  Table table_{{}};
};

void add_scaling_cells(PlanTable& out, const Plan& plan, const PlanRow& row) {
  out.add_cell("all-reduce", format_seconds(row.all_reduce_seconds));
  if (plan.against_schedules)
    out.add_cell("by its schedule",
                 row.schedule_seconds ? format_seconds(*row.schedule_seconds) : "");
  if (!row.scaling) return;
  out.add_cell("step", format_seconds(row.scaling->step_seconds));
  out.add_cell("weak", whole_percent(row.scaling->weak_efficiency));
  out.add_cell("strong", fmt::format("{:.1f}", row.scaling->strong_speedup));
  out.add_cell("overlapped: step", format_seconds(row.scaling->overlapped_seconds));
  out.add_cell("weak", whole_percent(row.scaling->overlapped_efficiency));
  out.add_cell("strong", fmt::format("{:.1f}", row.scaling->overlapped_speedup));
  out.add_cell("if all could overlap", whole_percent(row.scaling->full_overlap_efficiency));
}

void add_algorithm_cells(PlanTable& out, const Plan& plan, const PlanRow& row) {
  for (const Method method : plan.network.methods()) {
    out.add_cell(
        name_of(method),
        format_seconds(cost_of(method, row.ranks, plan.network).of(plan.work.gradient_bytes)));
  }
}

void add_batch_cells(PlanTable& out, const Plan& /*plan*/, const PlanRow& row) {
  if (row.effective_batch) {
    out.add_cell("accumulation steps", with_commas(row.work.accumulate));
    out.add_cell("effective batch", with_commas(*row.effective_batch));
  }
  if (row.learning_rate) out.add_cell("learning rate", fmt::format("{:.4g}", *row.learning_rate));
}

void add_memory_cells(PlanTable& out, const Plan& plan, const PlanRow& row) {
  if (!plan.parameters) return;
  for (const Strategy strategy : every<Strategy>()) {
    out.add_cell(name_of(strategy),
                 gigabytes(memory_of(strategy, *plan.parameters, plan.gradient_width, row.ranks)));
  }
}

std::string format_winners(const Plan& plan, int world) {
  std::vector<std::string> parts;
  for (const auto& [method, from] : winners(world, plan.network))
    parts.push_back(name_of(method) + (from > 0 ? " from " + size_text(from) : ""));
  return parts.size() == 1 ? parts[0] + " at every size" : joined(parts, ", then ");
}

Json to_json(const Link& link) {
  return {{"bandwidth", link.bandwidth}, {"latency", link.latency}};
}

Json to_json(const Plan& plan, const PlanRow& row) {
  Json json{{"ranks", row.ranks}, {"allreduce_seconds", row.all_reduce_seconds}};
  if (row.schedule_seconds) json["schedule_seconds"] = *row.schedule_seconds;
  for (const auto& [key, figure] :
       {std::pair{"step_seconds", &Scaling::step_seconds},
        {"weak_efficiency", &Scaling::weak_efficiency},
        {"strong_speedup", &Scaling::strong_speedup},
        {"bucket_bytes", &Scaling::bucket_bytes},
        {"overlapped_seconds", &Scaling::overlapped_seconds},
        {"overlapped_efficiency", &Scaling::overlapped_efficiency},
        {"overlapped_speedup", &Scaling::overlapped_speedup},
        {"full_overlap_efficiency", &Scaling::full_overlap_efficiency}}) {
    json[key] = row.scaling ? Json((*row.scaling).*figure) : Json();
  }
  const double received = received_by_server(plan, row.ranks);
  json.update({{"accumulate", row.work.accumulate},
               {"effective_batch", or_null(row.effective_batch)},
               {"learning_rate", or_null(row.learning_rate)},
               {"server_received_bytes", received},
               {"server_receive_seconds", received / plan.network.slowest(row.ranks).bandwidth}});
  for (const Method method : plan.network.methods()) {
    json["algorithms"][name_of(method)] =
        cost_of(method, row.ranks, plan.network).of(plan.work.gradient_bytes);
  }
  for (const auto& [method, from] : winners(row.ranks, plan.network))
    json["winners"].push_back({{"algorithm", name_of(method)}, {"from_bytes", from}});
  for (const Strategy strategy : plan.parameters ? every<Strategy>() : std::vector<Strategy>()) {
    json["memory_bytes"][name_of(strategy)] =
        memory_of(strategy, *plan.parameters, plan.gradient_width, row.ranks);
  }
  return json;
}

}  // namespace

std::string format_plan(const Plan& plan, const std::vector<PlanRow>& rows) {
  std::string text =
      "MODELLED, not measured. It assumes:\n  - " + joined(assumptions_of(plan), "\n  - ");
  for (const auto& [title, add] : {std::pair{"Modelled scaling", &add_scaling_cells},
                                   {"Modelled all-reduce, by algorithm", &add_algorithm_cells},
                                   {"Modelled batch", &add_batch_cells},
                                   {"Modelled memory on each GPU", &add_memory_cells}}) {
    PlanTable figures;
    for (const PlanRow& row : rows) {
      figures.start_row(row);
      add(figures, plan, row);
    }
    text += figures.with_title(title);
  }
  if (const int world = rows.back().ranks; world > 1) {
    const double received = received_by_server(plan, world);
    text += fmt::format(
        "\n\nModelled, on {} ranks:\n  the fastest is {}\n  a parameter server receives {} in each "
        "step, which alone takes {}",
        with_commas(static_cast<std::size_t>(world)), format_winners(plan, world),
        gigabytes(received), format_seconds(received / plan.network.slowest(world).bandwidth));
  }
  if (const double serial = plan.work.serial_share; serial > 0) {
    text += fmt::format("\n  by Amdahl's law, a serial share of {:g}% caps the speed-up at {:.4g}",
                        100 * serial, 1 / serial);
  }
  return text;
}

void add_to(Json& document, const Plan& plan, const std::vector<PlanRow>& rows) {
  const double serial = plan.work.serial_share;
  document.update({{"modelled", true},
                   {"assumptions", assumptions_of(plan)},
                   {"algorithm", name_of(plan.method)},
                   {"gradient_bytes", plan.work.gradient_bytes},
                   {"link", to_json(plan.network.link)},
                   {"amdahl_ceiling", serial > 0 ? Json(1 / serial) : Json()}});
  if (plan.network.ranks_per_node) {
    document.update({{"ranks_per_node", *plan.network.ranks_per_node},
                     {"node_link", to_json(plan.network.node_link)}});
  }
  for (const PlanRow& row : rows) document["rows"].push_back(to_json(plan, row));
}

}  // namespace lockstep
