// Leaves out of a module the functions that no case has executed, for building/skipping.py.
#pragma once

#include <string>
#include <string_view>

namespace optbench {

// A build's files about that, which building/skipping.py describes.
class Coverage {
 public:
  // Nothing is known of a build without them, or without a name.
  explicit Coverage(const std::string& build);

  // Whether the cases have run with the bitcode of this digest.
  bool Knows(const std::string& digest) const { return known_.find("#" + digest) != known_.npos; }
  // If it knows any: the names of functions, each on a line.
  std::string executed() const;
  std::string entered() const { return folder_ + "entered"; }
  void NoteCompiled(const std::string& digest) const;

 private:
  std::string folder_, known_;
};

constexpr std::string_view kSkippedBody =
    R"(  call void asm sideeffect "jmp __optbench_skipped", ""()
  unreachable
}
)";

// IR as clang prints it, with that jump to the trap in place of the other functions' bodies.
// Declarations and data stay as they are, so the executed functions get the same code. Nothing if
// there is no function to skip.
std::string OnlyExecuted(std::string_view ir, std::string_view names);

// IR for the trap, which adds a byte to the file `entered`, says why, and ends the process.
std::string Trap(const std::string& entered);

}  // namespace optbench
