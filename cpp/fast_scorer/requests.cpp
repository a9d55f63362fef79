#include "fast_scorer/requests.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <climits>
#include <csignal>
#include <cstdio>
#include <cstring>

namespace optbench {
namespace {

[[noreturn]] void Fail(const char* what) {
  std::perror(what);
  _exit(1);
}

void ReapChildren(int /*signal*/) {
  const int saved = errno;
  while (waitpid(-1, nullptr, WNOHANG) > 0) continue;
  errno = saved;
}

// Gives the socket that came with it.
int ReceiveRequest(char (&folder)[PATH_MAX]) {
  alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))];
  iovec text{folder, sizeof folder - 1};
  msghdr message{};
  message.msg_iov = &text;
  message.msg_iovlen = 1;
  message.msg_control = control;
  message.msg_controllen = sizeof control;
  const ssize_t size = recvmsg(STDIN_FILENO, &message, 0);
  const cmsghdr* passed = size > 0 ? CMSG_FIRSTHDR(&message) : nullptr;
  if (!passed) _exit(0);  // optbench has finished.
  folder[size] = '\0';
  int reply = 0;
  std::memcpy(&reply, CMSG_DATA(passed), sizeof reply);
  return reply;
}

}  // namespace

void EndWithPeer(int socket) {
  std::signal(SIGIO, SIG_DFL);
  if (fcntl(socket, F_SETOWN, getpid()) || fcntl(socket, F_SETFL, O_ASYNC)) Fail("fcntl");
  pollfd closed{socket, POLLIN, 0};
  if (poll(&closed, 1, 0) > 0) _exit(0);
}

int ForkForEachRequest(std::string_view greeting) {
  std::signal(SIGCHLD, ReapChildren);
  Send(STDIN_FILENO, greeting);
  while (true) {
    char folder[PATH_MAX];
    const int reply = ReceiveRequest(folder);
    const pid_t child = fork();
    if (child == 0) {
      close(STDIN_FILENO);
      EndWithPeer(reply);  // LLVM would wait for ever for a policy that is gone.
      if (chdir(folder)) Fail(folder);
      return reply;
    }
    if (child < 0) std::perror("fork");
    close(reply);
  }
}

void Send(int socket, std::string_view bytes) {
  fcntl(socket, F_SETFL, 0);  // The peer's answer, or room in the socket, would now end us too.
  while (!bytes.empty()) {
    const ssize_t sent = send(socket, bytes.data(), bytes.size(), MSG_NOSIGNAL);
    if (sent < 0) _exit(1);
    bytes.remove_prefix(sent);
  }
}

}  // namespace optbench
