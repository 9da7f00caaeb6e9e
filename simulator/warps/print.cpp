// A kernel's printf and assert.

#include <fmt/printf.h>

#include <boost/align/align_up.hpp>

#include "simulator/warps/warp.hpp"

namespace lockstep::sim {
namespace {

class Printer {
 public:
  Printer(Warp& warp, std::uint32_t pc, unsigned lane) : warp_(warp), pc_(pc), lane_(lane) {}

  std::uint64_t operand(std::size_t index) const {
    return warp_.row(warp_.instruction_at(pc_).sources[index])[lane_];
  }

  std::string string_at(Address address) {
    constexpr std::size_t longest = 4096;
    if (address == 0) return "(null)";
    std::string text;
    for (char c; text.size() < longest && (c = value_at<char>(address++)) != 0;) text += c;
    return text;
  }

  /// Returns the text, and the number of arguments in it.
  std::pair<std::string, int> format() {
    const std::string pattern = string_at(operand(0));
    next_ = operand(1);
    std::string text;
    for (std::size_t at = 0; at < pattern.size(); ++at) {
      const std::size_t end = pattern[at] == '%'
                                  ? pattern.find_first_not_of("-+ #0123456789.*hlzjt", at + 1)
                                  : pattern.npos;
      if (end == pattern.npos) {
        text += pattern[at];
      } else {
        text += convert(pattern.substr(at, end + 1 - at));
        at = end;
      }
    }
    return {text, arguments_};
  }

 private:
  template <class Value>
  Value value_at(Address address) {
    Value value{};
    peek(warp_, lane_, pc_, address, std::as_writable_bytes(std::span(&value, 1)));
    return value;
  }

  template <class Value>
  Value argument() {
    next_ = boost::alignment::align_up(next_, sizeof(Value)) + sizeof(Value);
    ++arguments_;
    return value_at<Value>(next_ - sizeof(Value));
  }

  /// A conversion that makes no sense, or that asks for a width of thousands, is left as it is.
  std::string convert(std::string conversion) try {
    for (std::size_t star; (star = conversion.find('*')) != conversion.npos;) {
      conversion.replace(star, 1, std::to_string(argument<int>()));
    }
    if (std::ranges::search_n(conversion, 4, true, {},
                              [](char c) { return c >= '0' && c <= '9'; })) {
      return conversion;
    }
    const char kind = conversion.back();
    if (kind == '%') return "%";
    if (kind == 's') return fmt::sprintf(conversion, string_at(argument<Address>()));
    if (kind == 'p') return fmt::format("{:#x}", argument<Address>());
    if (std::string_view("aAeEfFgG").find(kind) != conversion.npos) {
      return fmt::sprintf(conversion, argument<double>());
    }
    if (conversion.find_first_of("lzjt") != conversion.npos) {
      return fmt::sprintf(conversion, argument<long long>());
    }
    return fmt::sprintf(conversion, argument<int>());
  } catch (const fmt::format_error&) {
    return conversion;
  }

  Warp& warp_;
  std::uint32_t pc_;
  unsigned lane_;
  Address next_ = 0;
  int arguments_ = 0;
};

}  // namespace

void print(Warp& warp, std::uint32_t pc, Lanes lanes) {
  for_each_lane(lanes, [&](unsigned lane) {
    const auto [text, arguments] = Printer(warp, pc, lane).format();
    if (warp.hardware.print) warp.hardware.print(text);
    warp.result_row(warp.instruction_at(pc).results[0])[lane] =
        static_cast<std::uint64_t>(arguments);
    warp.hardware.work += 100;
  });
}

void fail_assertion(Warp& warp, std::uint32_t pc, unsigned lane) {
  Printer printer(warp, pc, lane);
  const std::string path = printer.string_at(printer.operand(1));
  warp.fail(Incident::Kind::trap, lane, pc,
            fmt::format("fails the assertion '{}' at {}:{}", printer.string_at(printer.operand(0)),
                        path.substr(path.rfind('/') + 1),
                        static_cast<std::uint32_t>(printer.operand(2))));
}

}  // namespace lockstep::sim
