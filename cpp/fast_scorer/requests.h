// The server's socket, which is its stdin. A request is a folder's path, with a socket to reply on.
#pragma once

#include <string_view>

namespace optbench {

// Has the kernel end this process as soon as the other side of the socket is closed.
void EndWithPeer(int socket);

// Sends `greeting`, and forks for each request. It returns only in the child, which is then in the
// request's folder, and gives the socket for the reply.
int ForkForEachRequest(std::string_view greeting);

void Send(int socket, std::string_view bytes);

}  // namespace optbench
