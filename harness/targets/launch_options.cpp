#include "harness/targets/launch_options.hpp"

#include <unistd.h>

namespace lockstep {

std::vector<Setting> inherited_settings() {
  std::vector<Setting> settings;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    const std::string text = *entry;
    settings.emplace_back(text.substr(0, text.find('=')), text.substr(text.find('=') + 1));
  }
  return settings;
}

}  // namespace lockstep
