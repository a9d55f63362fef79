#include "command/invocation.h"

#include <algorithm>
#include <filesystem>
#include <limits>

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

std::vector<Words> JobsIn(const std::string& printed) {
  std::vector<Words> jobs;
  // Each word of a job follows a space. Within its quotes there may be a line break.
  for (std::istringstream text(printed); text.good();
       text.ignore(std::numeric_limits<std::streamsize>::max(), '\n')) {
    Words job;
    for (std::string word; text.peek() == ' ' && text >> std::quoted(word);) job.push_back(word);
    if (!job.empty() && job[0] != "(in-process)") jobs.push_back(job);
  }
  return jobs;
}

Invocation::Invocation(const Words& command) : command_{command[0]} {
  Add({command.begin() + 1, command.end()});
}

void Invocation::Add(const Words& words) {
  Words expanded;
  Expand(words, expanded, 0);
  command_.insert(command_.end(), words.begin(), words.end());
  arguments_.insert(arguments_.end(), expanded.begin(), expanded.end());
  ParseArguments(expanded, parsed_);
}

Invocation Invocation::Without(const std::function<bool(const Argument&)>& is_unwanted) const {
  Words kept{command_[0]};
  for (const Argument& each : parsed_) {
    if (!is_unwanted(each)) kept.insert(kept.end(), each.words.begin(), each.words.end());
  }
  return Invocation(kept);
}

const Argument* Invocation::Last(Role role) const {
  const auto found = std::ranges::find(parsed_.rbegin(), parsed_.rend(), role, &Argument::role);
  return found == parsed_.rend() ? nullptr : &*found;
}

bool Invocation::Has(std::string_view word) const {
  return std::ranges::any_of(parsed_, [&](const Argument& each) { return each.words[0] == word; });
}

std::string Invocation::ValueOf(std::string_view name) const {
  const auto found = std::ranges::find(parsed_.rbegin(), parsed_.rend(), name, &Argument::name);
  return found == parsed_.rend() ? "" : found->value();
}

std::string Invocation::SuffixOf(std::string_view prefix) const {
  const auto found =
      std::find_if(arguments_.rbegin(), arguments_.rend(),
                   [&](const std::string& word) { return word.starts_with(prefix); });
  return found == arguments_.rend() ? "" : found->substr(prefix.size());
}

bool Invocation::writes_file() const {
  return !output().empty() && output() != "-" && !output().starts_with("/dev/");
}

std::string Invocation::dependency_list() const {
  for (const char* name : {"-Wp,-MD,", "-Wp,-MMD,"}) {
    if (std::string list = ValueOf(name); !list.empty()) return list;
  }
  if (!Has("-MD") && !Has("-MMD")) return "";
  if (std::string list = ValueOf("-MF"); !list.empty()) return list;
  return std::filesystem::path(output()).replace_extension(".d");
}

Words Invocation::sources() const {
  Words sources;
  for (const Argument& each : parsed_) {
    if (each.role == Role::kSource) sources.push_back(each.value());
  }
  return sources;
}

std::string Invocation::source() const {
  const auto found = std::find_if(parsed_.rbegin(), parsed_.rend(), [](const Argument& each) {
    return each.role == Role::kSource && !LanguageOf(each).starts_with("assembler");
  });
  return found == parsed_.rend() ? "" : found->value();
}

std::string Invocation::language() const {
  const Argument* file = Last(Has(Role::kSource) ? Role::kSource : Role::kHeader);
  return file ? file->language : "";
}

bool Invocation::compiles_c() const {
  const Argument* file = Last(Has(Role::kSource) ? Role::kSource : Role::kHeader);
  return file && (LanguageOf(*file) == "c" || LanguageOf(*file) == "c-header");
}

bool Invocation::stops_before_object() const {
  const auto stops = [](const Argument& each) {
    return (each.name == "-Xclang" ? RoleOfOption(each.value()) : each.role) == Role::kEarlyStop;
  };
  return std::ranges::any_of(parsed_, stops) || language().find("-header") != std::string::npos;
}

bool Invocation::makes_object() const {
  return Has(Role::kCompileOnly) && !source().empty() && !stops_before_object();
}

bool Invocation::assembles() const {
  return Has(Role::kCompileOnly) && source().empty() && !stops_before_object();
}

bool Invocation::links() const {
  return !output().empty() && !Has(Role::kCompileOnly) && !stops_before_object();
}

bool Invocation::uses_lto() const {
  bool lto = false;
  for (const std::string& word : arguments_) {
    if (word == "-flto" || word.starts_with("-flto=")) lto = true;
    if (word == "-fno-lto") lto = false;
  }
  return lto;
}

bool Invocation::targets_aarch64() const {
#ifdef __aarch64__
  if (target().empty()) return true;
#endif
  return target().starts_with("aarch64-") || target().starts_with("arm64-");
}

Words Invocation::LinkerWords() const {
  Words words;
  for (const Argument& each : parsed_) {
    const Words& own = each.role == Role::kLinker ? each.values : each.words;
    if (each.is_for_linker() || each.is_file() || each.name == "-T") {
      words.insert(words.end(), own.begin(), own.end());
    }
  }
  return words;
}

bool Invocation::PassesToLinker(std::initializer_list<std::string_view> starts) const {
  const auto has_start = [](const std::string& word, std::string_view start) {
    return word.starts_with(start);
  };
  const Words words = LinkerWords();
  return std::ranges::find_first_of(words, starts, has_start) != words.end();
}

bool Invocation::has_linker_script() const { return PassesToLinker({"-T", "-script", "--script"}); }

Words Invocation::LinkedFiles() const {
  // The linker spells -l and -L as the compiler does, but its -x takes no value.
  Words words = LinkerWords();
  std::erase(words, "-x");
  std::vector<Argument> linker;
  ParseArguments(words, linker);
  Words folders, files;
  for (const Argument& each : linker) {
    if (each.role == Role::kLibraryFolder) folders.push_back(each.value() + "/");
  }
  const auto add = [&](const std::string& file) {
    std::error_code too_long;
    const bool found = file != output() && std::filesystem::is_regular_file(file, too_long);
    if (found) files.push_back(file);
    return found;
  };
  bool is_static = Has("-static") || Has("-static-pie");
  for (const Argument& each : linker) {
    const std::string name = each.value();
    if (each.words[0] == "-Bstatic" || each.words[0] == "-Bdynamic") {
      is_static = each.words[0] == "-Bstatic";
    }
    if (each.is_file()) add(name);
    if (each.role != Role::kLibrary) continue;
    for (const std::string& folder : folders) {
      const std::string stem = folder + "lib" + name;
      if (name.starts_with(':') ? add(folder + name.substr(1))
                                : (!is_static && add(stem + ".so")) || add(stem + ".a"))
        break;
    }
  }
  return files;
}

}  // namespace optbench
