// The launcher's end of a connection to the advisor server (compiler_opt/support/listener.py).
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "base/system.h"

namespace optbench {

class Host {
 public:
  // `address` is an abstract socket's, without the NUL.
  explicit Host(std::string_view address)
      : socket_(Checked(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0), "socket")) {
    sockaddr_un name{};
    name.sun_family = AF_UNIX;
    const size_t size = address.copy(name.sun_path + 1, sizeof name.sun_path - 1);
    Checked(connect(fd(), reinterpret_cast<sockaddr*>(&name),
                    offsetof(sockaddr_un, sun_path) + 1 + size),
            "cannot reach the advisor");
  }

  int fd() const { return socket_.get(); }

  void Send(const std::string& line) const {
    Checked(send(fd(), (line + "\n").data(), line.size() + 1, MSG_NOSIGNAL), "asking the advisor");
  }

  std::string ReadUntil(char end) const {
    std::string text;
    for (char c = 0; Retry([&] { return read(fd(), &c, 1); }) == 1 && c != end;) text += c;
    return text;
  }

  // Reads "yes" or "no". Anything else is the host's account of a fault.
  bool SaysYes() const {
    const std::string reply = ReadUntil('\n');
    if (reply == "yes" || reply == "no") return reply == "yes";
    throw Error(reply.empty() ? "the advisor went away" : reply + "\n" + ReadUntil('\0'));
  }

 private:
  Fd socket_;
};

}  // namespace optbench
