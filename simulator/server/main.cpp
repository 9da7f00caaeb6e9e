// lockstep-simulator WORLD GRACE_MILLISECONDS holds the one machine that all ranks share. Rank 0's
// runtime starts it, and hands it a socket that is already listening.

#include <malloc.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdio>

#include "simulator/server/server.hpp"
#include "simulator/values/limits.hpp"

int main(int count, char** arguments) try {
  using namespace lockstep::sim;
  int listens = 0;
  socklen_t size = sizeof listens;
  ::getsockopt(listener_descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &size);
  const int world = count == 3 && listens != 0 ? std::stoi(arguments[1]) : 0;
  if (world < 1 || world > max_gpus) {
    std::fputs("lockstep-simulator: only Lockstep starts this; try `lockstep check auto@sim`\n",
               stderr);
    return 2;
  }
  // Rank 0's other files must close when it ends, or whoever watches them would not notice.
  ::closefrom(listener_descriptor + 1);
  // Histories are made and freed for every case. Giving that memory back would cost page faults.
  ::mallopt(M_TRIM_THRESHOLD, 512 << 20);
  serve({.gpus = world,
         .hosts = world,
         .grace = std::chrono::milliseconds(std::stoi(arguments[2])),
         .listener = File(listener_descriptor)});
} catch (const std::exception& error) {
  std::fprintf(stderr, "lockstep-simulator: %s\n", error.what());
  return 3;
}
