#pragma once

#include <filesystem>
#include <fstream>
#include <iomanip>
#include <sstream>
#include <vector>

#include "base/system.h"

namespace optbench {

// A folder that is empty at first, even after a crash, and goes away with this object.
class ScratchFolder {
 public:
  explicit ScratchFolder(const std::filesystem::path& path) : path_(absolute(path)) {
    remove_all(path_);
    create_directory(path_);
  }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    remove_all(path_, ignored);
  }

  std::string operator/(const std::string& name) const { return path_ / name; }

 private:
  std::filesystem::path path_;
};

// As the assembler and response files take it.
inline std::string Quoted(std::string_view text) {
  return (std::ostringstream() << std::quoted(text)).str();
}

inline std::string ReadFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw Error("cannot read " + path + ": " + Reason(errno));
  std::ostringstream text;
  text << file.rdbuf();
  return std::move(text).str();
}

inline std::vector<std::string> LinesOf(const std::string& path) {
  std::vector<std::string> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) lines.push_back(line);
  return lines;
}

inline void WriteFile(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) throw Error("cannot write " + path + ": " + Reason(errno));
}

}  // namespace optbench
