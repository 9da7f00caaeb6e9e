#pragma once

namespace lockstep {

class RankServer;

/// Has a fatal signal or a call of exit() on this thread reported through the server, which must
/// live until the process ends. Threads with no server of their own use the process's first.
void report_deaths_to(RankServer& server);

}  // namespace lockstep
