#include "src/device/node_lock.hpp"

#include <sys/socket.h>
#include <sys/un.h>

#include <thread>

#include "src/base/clock.hpp"
#include "src/base/errors.hpp"

namespace gpumuster {

NodeLock::NodeLock(double patience) : socket_(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
  // One socket at a time can have a name. The zero before it keeps the name out of the file system.
  sockaddr_un address{.sun_family = AF_UNIX};
  fmt::format_to(&address.sun_path[1], "gpumuster-turn-{}", getppid());
  for (const double start = now(); now() - start < patience;) {
    is_ours_ =
        bind(socket_.get(), reinterpret_cast<const sockaddr*>(&address), sizeof(address)) == 0;
    if (is_ours_ || errno != EADDRINUSE) {
      return;
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
  }
}

}  // namespace gpumuster
