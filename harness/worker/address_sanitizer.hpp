#pragma once

#include <string>

#include "properties/observe/observation.hpp"

// A target that was built with AddressSanitizer.

namespace lockstep {

/// Returns the sanitizer's runtime if the library needs it and this process lacks it, or else an
/// empty string.
std::string missing_sanitizer_runtime(const std::string& library_path);

/// Sets the options for a runtime that is about to be loaded. The user's own take precedence.
void configure_sanitizer();

/// Passes the text of each report to `listener`, if the runtime is in this process.
void listen_to_sanitizer(void (*listener)(const char* report));

/// Returns the stop that a report amounts to.
Stop stop_of_sanitizer_report(std::string_view report);

}  // namespace lockstep
