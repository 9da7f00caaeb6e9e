#pragma once

namespace lockstep {

class RankServer;

/// Makes the server report a fatal signal or a call of exit() on this thread. The server must live
/// until the process ends. A thread with no server of its own uses the first one in the process.
void report_deaths_to(RankServer& server);

}  // namespace lockstep
