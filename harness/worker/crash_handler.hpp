#pragma once

namespace lockstep {

class RankServer;
struct Crash;

/// Makes the server report a fatal signal or a call of exit() on this thread. The server must live
/// until the process ends. A thread with no server of its own uses the first one in the process.
void report_deaths_to(RankServer& server);

/// Lets a backend add what it knows about the address of a fault. `explainer` must be safe in a
/// signal handler.
void explain_addresses_with(void (*explainer)(Crash&));

/// Says that the next call of exit() is the worker's own.
void expect_exit();

}  // namespace lockstep
