// Asks the library, through MPI's tool interface, whether it knows a setting.

#include <mpi.h>

#include <array>
#include <map>

#include "collectives/backends/mpi/session.hpp"

namespace lockstep::mpi {
namespace {

using Name = std::array<char, 256>;

/// Maps the name of each setting to the numbers and words that it accepts, if it lists them.
std::map<std::string, std::vector<std::string>> read_settings() {
  std::map<std::string, std::vector<std::string>> settings;
  int level = 0;
  int count = 0;
  if (MPI_T_init_thread(MPI_THREAD_SINGLE, &level) != MPI_SUCCESS) return settings;
  MPI_T_cvar_get_num(&count);
  for (int index = 0; index < count; ++index) {
    Name name{};
    int length = name.size();
    int none = 0;
    int ignored = 0;
    MPI_Datatype type = MPI_DATATYPE_NULL;
    MPI_T_enum choices = MPI_T_ENUM_NULL;
    if (MPI_T_cvar_get_info(index, name.data(), &length, &ignored, &type, &choices, nullptr, &none,
                            &ignored, &ignored) != MPI_SUCCESS) {
      continue;
    }
    std::vector<std::string>& accepted = settings[name.data()];
    int items = 0;
    if (choices != MPI_T_ENUM_NULL) MPI_T_enum_get_info(choices, &items, nullptr, &none);
    for (int item = 0; item < items; ++item) {
      int value = 0;
      length = name.size();
      MPI_T_enum_get_item(choices, item, &value, name.data(), &length);
      accepted.insert(accepted.end(), {std::to_string(value), name.data()});
    }
  }
  return settings;
}

}  // namespace

void check_setting(const std::string& name, const std::string& value) {
  static const auto settings = read_settings();
  // The launcher's own settings are not visible from inside a process.
  for (const char* launcher :
       {"orte", "oob", "plm", "ras", "rmaps", "prte", "pmix", "odls", "iof", "ess", "routed"}) {
    if (name.starts_with(launcher)) return;
  }
  const auto found = settings.find(name);
  if (found == settings.end() && !settings.empty()) {
    std::vector<std::string> names;
    names.reserve(settings.size());
    for (const auto& [known, accepted] : settings) names.push_back(known);
    throw UsageError("--mca: " + unknown_word("parameter", name, names));
  }
  if (found != settings.end() && name.ends_with("_algorithm") && !found->second.empty() &&
      !contains(found->second, value)) {
    throw UsageError("--mca " + name + ": " + unknown_word("value", value, found->second));
  }
}

}  // namespace lockstep::mpi
