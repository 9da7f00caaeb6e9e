#pragma once

namespace lockstep {

/// The time between a busy rank's heartbeats.
inline constexpr int heartbeat_milliseconds = 15;
/// A rank that is being timed sends them seldom, so that they do not disturb it. It sends none for
/// the period in which a request arrived, so most requests see none at all.
inline constexpr int timed_heartbeat_milliseconds = 500;

/// How late the supervisor may learn that a timed rank makes progress. The first heartbeat takes up
/// to two periods, and progress shows only as a difference from the next.
inline constexpr double timed_heartbeat_delay_seconds = 3 * timed_heartbeat_milliseconds / 1000.0;

}  // namespace lockstep
