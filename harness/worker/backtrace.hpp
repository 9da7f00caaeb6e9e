#pragma once

#include <span>

#include "collectives/support/source_lines.hpp"

namespace lockstep {

/// Loads what `record_backtrace` needs, which cannot be done in a signal handler.
void prepare_for_backtraces();

/// Fills `frames` with the calls that led to a signal, whose handler was given `context`.
void record_backtrace(const void* context, std::span<CodeAddress> frames);

/// Walking a damaged stack may fault. A handler calls this first, and if that is what has happened,
/// the call does not return, and `record_backtrace` goes on with the frames that it has.
void resume_faulted_backtrace();

}  // namespace lockstep
