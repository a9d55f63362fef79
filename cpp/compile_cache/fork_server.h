// What Runner and optbench-fork-server.so say to each other, over one stream socket.
//
// The server sends a wait status of 0 when it is ready, and then one for each command. A command is
// a size_t, and that many bytes of words, each ended by a NUL. The server exits when the socket is
// closed.
#pragma once

namespace optbench {

constexpr char kForkServerLibrary[] = "optbench-fork-server.so";
constexpr char kForkServerVariable[] = "OPTBENCH_FORK_SERVER";  // The socket's descriptor.

}  // namespace optbench
