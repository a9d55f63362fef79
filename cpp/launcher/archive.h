// Static libraries in the GNU format, thin ones too, which libelf cannot read.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace optbench {

// A stretch of a file: an archive's member, or the whole of an object.
struct Member {
  std::string name, file;
  uint64_t offset, size;

  bool IsBitcode() const;
  std::string Contents() const;
};

// A file that is not an archive is its own only member.
std::vector<Member> MembersOf(const std::string& path);

// The file of an input in a linker's trace, or nothing.
std::string FileOfInput(const std::string& input);

// The bytes of an archive without an index, which lld does not need.
std::string ArchiveOf(const std::vector<Member>& members);

}  // namespace optbench
