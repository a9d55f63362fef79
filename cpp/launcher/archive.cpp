#include "launcher/archive.h"

#include <ar.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>

namespace optbench {
namespace {

namespace fs = std::filesystem;

std::string Read(std::istream& file, uint64_t offset, uint64_t size) {
  std::string bytes(size, '\0');
  file.seekg(static_cast<std::streamoff>(offset));
  bytes.resize(file.read(bytes.data(), static_cast<std::streamsize>(size)).gcount());
  return bytes;
}

std::string Read(const Member& member, uint64_t size) {
  std::ifstream file(member.file, std::ios::binary);
  return Read(file, member.offset, size);
}

std::string Padded(std::string text, size_t size) {
  text.resize(size, ' ');
  return text;
}

}  // namespace

bool Member::IsBitcode() const { return Read(*this, 4) == "BC\xc0\xde"; }

std::string Member::Contents() const { return Read(*this, size); }

std::vector<Member> MembersOf(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string magic = Read(file, 0, SARMAG);
  const bool thin = magic == "!<thin>\n";
  if (!thin && magic != ARMAG) return {{path, path, 0, fs::file_size(path)}};

  std::vector<Member> members;
  std::string long_names, header;
  for (uint64_t at = SARMAG; (header = Read(file, at, sizeof(ar_hdr))).size() == sizeof(ar_hdr);) {
    at += header.size();
    const uint64_t size = std::strtoull(&header[offsetof(ar_hdr, ar_size)], nullptr, 10);
    const bool is_table = header[0] == '/' && !std::isdigit(header[1]);
    if (header.starts_with("//")) long_names = Read(file, at, size);
    if (!is_table) {
      std::string name = header.substr(0, header.find('/'));
      if (name.empty()) {
        const size_t start = std::strtoull(&header[1], nullptr, 10);
        name = long_names.substr(start, long_names.find("/\n", start) - start);
      }
      members.push_back(thin ? Member{name, fs::path(path).parent_path() / name, 0, size}
                             : Member{name, path, at, size});
    }
    if (is_table || !thin) at += size + size % 2;
  }
  return members;
}

// A member is written as `archive(member)`, and either name may have parentheses of its own.
std::string FileOfInput(const std::string& input) {
  for (size_t end = input.size(); end > 0 && end != std::string::npos;
       end = input.rfind('(', end - 1)) {
    std::error_code too_long;
    if (fs::is_regular_file(input.substr(0, end), too_long)) return input.substr(0, end);
  }
  return "";
}

std::string ArchiveOf(const std::vector<Member>& members) {
  std::string bytes = ARMAG;
  for (const Member& member : members) {
    bytes += Padded(fs::path(member.name).filename().string().substr(0, 15) + "/", 16) +
             Padded("0", 12) + Padded("0", 6) + Padded("0", 6) + Padded("644", 8) +
             Padded(std::to_string(member.size), 10) + ARFMAG + member.Contents();
    bytes.resize(bytes.size() + member.size % 2, '\n');
  }
  return bytes;
}

}  // namespace optbench
