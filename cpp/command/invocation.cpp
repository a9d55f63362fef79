#include "command/invocation.h"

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

std::string NulEnded(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += word + '\0';
  return text;
}

Words SplitAtNuls(const std::string& text) {
  Words words;
  std::istringstream each(text);
  for (std::string word; std::getline(each, word, '\0');) words.push_back(word);
  return words;
}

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
  static const std::set<std::string> kExtensions = {
      ".c",   ".cc",   ".cpp",  ".cxx", ".c++", ".C", ".cp", ".CPP", ".CC", ".cppm",
      ".ccm", ".cxxm", ".c++m", ".ixx", ".pcm", ".i", ".ii", ".ll",  ".bc", ".ast"};
  for (size_t i = arguments_.size(); i-- > 0;) {
    static const std::set<std::string> kTakeFiles = {"-include", "-Xclang", "-o", "-MT", "-MQ"};
    const bool is_value = i > 0 && kTakeFiles.contains(arguments_[i - 1]);
    if (!is_value && !arguments_[i].starts_with('-') &&
        kExtensions.contains(std::filesystem::path(arguments_[i]).extension())) {
      return arguments_[i];
    }
  }
  return "";
}

bool Invocation::stops_before_object() const {
  static const std::set<std::string> kActions = {"-E",
                                                 "-S",
                                                 "-M",
                                                 "-MM",
                                                 "-###",
                                                 "--analyze",
                                                 "--precompile",
                                                 "-fsyntax-only",
                                                 "-fdriver-only",
                                                 "-emit-ast",
                                                 "-emit-llvm",
                                                 "-emit-llvm-bc",
                                                 "-cc1",
                                                 "-emit-pch",
                                                 "-emit-header-unit",
                                                 "-extract-api"};
  const auto stops = [](const std::string& word) {
    return kActions.contains(word) || word.starts_with("-fmodule-header") ||
           word.starts_with("-emit-module") || word.starts_with("-emit-reduced-module");
  };
  return std::any_of(arguments_.begin(), arguments_.end(), stops) ||
         language().find("-header") != std::string::npos;
}

std::string Invocation::language() const { return Has("-x") ? ValueOf("-x") : SuffixOf("-x"); }

bool Invocation::compiles_c() const {
  const std::string named = language();
  return named.empty() ? source().ends_with(".c") : named == "c" || named == "c-header";
}

bool Invocation::makes_object() const {
  const bool c_family = language() == "c" || language().starts_with("c++") || !source().empty();
  return Has("-c") && c_family && !stops_before_object();
}

bool Invocation::assembles() const {
  return Has("-c") && !makes_object() && !stops_before_object();
}

bool Invocation::links() const { return !output().empty() && !Has("-c") && !stops_before_object(); }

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
