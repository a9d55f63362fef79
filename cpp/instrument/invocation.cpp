#include "instrument/invocation.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/files.h"

namespace optbench {
namespace {

constexpr int kMaxResponseDepth = 8;

// GNU quoting, as clang reads it.
Words SplitResponseFile(std::string_view text) {
  Words words(1);
  char quote = 0;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '\\' && i + 1 < text.size()) {
      words.back() += text[++i];
    } else if (quote ? c == quote : c == '"' || c == '\'') {
      quote = quote ? '\0' : c;
    } else if (!quote && std::isspace(static_cast<unsigned char>(c))) {
      words.emplace_back();
    } else {
      words.back() += c;
    }
  }
  std::erase(words, "");
  return words;
}

void Expand(const Words& words, Words& into, int depth) {
  for (const std::string& word : words) {
    if (word.starts_with('@') && depth < kMaxResponseDepth &&
        std::filesystem::exists(word.substr(1))) {
      Expand(SplitResponseFile(ReadFile(word.substr(1))), into, depth + 1);
    } else {
      into.push_back(word);
    }
  }
}

}  // namespace

std::string ResponseFile(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += Quoted(word) + "\n";
  return text;
}

Invocation::Invocation(Words command) : command_(std::move(command)) {
  Expand({command_.begin() + 1, command_.end()}, arguments_, 0);
}

void Invocation::Add(const Words& words) {
  command_.insert(command_.end(), words.begin(), words.end());
  Expand(words, arguments_, 0);
}

bool Invocation::Has(std::string_view flag) const {
  return std::find(arguments_.begin(), arguments_.end(), flag) != arguments_.end();
}

std::string Invocation::ValueOf(std::string_view flag) const {
  const auto found = std::find(arguments_.rbegin(), arguments_.rend(), flag);
  return found == arguments_.rend() || found == arguments_.rbegin() ? "" : found[-1];
}

std::string Invocation::SuffixOf(std::string_view prefix) const {
  const auto found =
      std::find_if(arguments_.rbegin(), arguments_.rend(),
                   [&](const std::string& word) { return word.starts_with(prefix); });
  return found == arguments_.rend() ? "" : found->substr(prefix.size());
}

std::string Invocation::source() const {
  static const std::set<std::string> kExtensions = {".c",   ".cc", ".cpp", ".cxx", ".c++",
                                                    ".C",   ".cp", ".CPP", ".CC",  ".cppm",
                                                    ".ixx", ".i",  ".ii",  ".ll",  ".bc"};
  for (size_t i = arguments_.size(); i-- > 0;) {
    const bool is_value =
        i > 0 && (arguments_[i - 1] == "-include" || arguments_[i - 1] == "-Xclang");
    if (!is_value && !arguments_[i].starts_with('-') &&
        kExtensions.contains(std::filesystem::path(arguments_[i]).extension())) {
      return arguments_[i];
    }
  }
  return "";
}

bool Invocation::makes_object() const {
  const std::string language = ValueOf("-x");
  const bool c_family = language == "c" || language == "c++" || !source().empty();
  return Has("-c") && c_family && !language.ends_with("-header") && !Has("-emit-pch") &&
         !Has("-E") && !Has("-S") && !Has("-emit-llvm");
}

bool Invocation::links() const {
  return !output().empty() && !Has("-c") && !Has("-S") && !Has("-E") && !Has("-M") && !Has("-MM") &&
         !Has("--precompile");
}

bool Invocation::uses_lto() const {
  bool lto = false;
  for (const std::string& word : arguments_) {
    if (word == "-flto" || word.starts_with("-flto=")) lto = true;
    if (word == "-fno-lto") lto = false;
  }
  return lto;
}

std::string Invocation::target() const {
  return Has("-target") ? ValueOf("-target") : SuffixOf("--target=");
}

bool Invocation::targets_aarch64() const {
#ifdef __aarch64__
  if (target().empty()) return true;
#endif
  return target().starts_with("aarch64-") || target().starts_with("arm64-");
}

}  // namespace optbench
