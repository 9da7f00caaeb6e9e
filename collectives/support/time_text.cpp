#include "collectives/support/time_text.hpp"

#include <array>
#include <cstring>

namespace lockstep {

std::string format_time(std::time_t time) {
  std::tm parts{};
  std::array<char, 32> text{};
  std::strftime(text.data(), text.size(), "%FT%TZ", ::gmtime_r(&time, &parts));
  return text.data();
}

std::optional<std::time_t> parse_time(const std::string& text) {
  std::tm parts{};
  const char* rest = ::strptime(text.c_str(), "%Y-%m-%d", &parts);
  if (rest != nullptr && (*rest == 'T' || *rest == ' ')) rest = ::strptime(rest + 1, "%T", &parts);
  if (rest != nullptr && *rest == '.') rest += std::strspn(rest, ".0123456789");
  if (rest != nullptr && *rest != 0) rest = ::strptime(rest, "%z", &parts);
  if (rest == nullptr || *rest != 0) return std::nullopt;
  const long offset = parts.tm_gmtoff;
  return ::timegm(&parts) - offset;
}

}  // namespace lockstep
