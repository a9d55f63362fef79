#include "compile_cache/step_cache.h"

#include <openssl/sha.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "base/files.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

constexpr size_t kDigestSize = 2 * SHA256_DIGEST_LENGTH;
constexpr char kBuildMark[] = "\1build\1";

std::string Replaced(std::string_view text, std::string_view old, std::string_view with) {
  std::string result;
  for (size_t at = 0; (at = text.find(old)) != text.npos; text.remove_prefix(at + old.size())) {
    result.append(text.substr(0, at)).append(with);
  }
  return result.append(text);
}

std::string_view TakeField(std::string_view& text) {
  const std::string_view field = text.substr(0, text.find('\0'));
  text.remove_prefix(std::min(field.size() + 1, text.size()));
  return field;
}

// As a generated config.h is. A macro's __FILE__ names the file that uses it.
bool HasOnlyDirectives(std::string_view text) {
  bool in_directive = false;
  while (!text.empty()) {
    size_t length = 1;
    if (text.starts_with("/*")) {
      length = std::min(text.find("*/", 2), text.size() - 2) + 2;
    } else if (text.starts_with("//")) {
      length = std::min(text.find('\n'), text.size());
    } else if (in_directive && text[0] == '"') {
      length = std::min(text.find_first_of("\"\n", 1), text.size() - 1) + 1;
      in_directive = text[length - 1] != '\n';
    } else if (text.starts_with("\\\n")) {
      length = 2;
    } else if (text[0] == '#' || text[0] == '\n') {
      in_directive = text[0] == '#';
    } else if (!in_directive && !std::isspace(static_cast<unsigned char>(text[0]))) {
      return false;
    }
    text.remove_prefix(length);
  }
  return true;
}

std::string Answer(Access access, const std::string& name) {
  if (access == Access::kVariable) {
    const char* value = std::getenv(name.c_str());
    return value ? std::string("=") + value : "";
  }
  struct stat status{};
  if (stat(name.c_str(), &status) != 0) return "";
  if (access == Access::kRead && S_ISREG(status.st_mode)) return Digest(ReadFile(name));
  if (access != Access::kListed) return std::to_string(status.st_mode);
  std::set<std::string> entries;
  for (const fs::directory_entry& entry : fs::directory_iterator(name)) {
    entries.insert(entry.path().filename());
  }
  return Digest(ResponseFile({entries.begin(), entries.end()}));
}

// Whether the answer is still the one that the step got.
bool StillHolds(Access access, const std::string& name, const timespec& began) {
  if (access == Access::kVariable || access == Access::kLookedAt) return true;
  struct stat status{};
  const bool exists = stat(name.c_str(), &status) == 0;
  if (access == Access::kMissed) return !exists;
  const timespec& changed = status.st_ctim;
  return exists && (S_ISREG(status.st_mode) || S_ISDIR(status.st_mode)) &&
         std::tie(changed.tv_sec, changed.tv_nsec) < std::tie(began.tv_sec, began.tv_nsec);
}

}  // namespace

std::string Digest(std::string_view bytes) {
  unsigned char digest[SHA256_DIGEST_LENGTH];
  SHA256_CTX state;  // SHA256() would first load OpenSSL's providers, in every compile.
  SHA256_Init(&state);
  SHA256_Update(&state, bytes.data(), bytes.size());
  SHA256_Final(digest, &state);
  std::ostringstream text;
  for (const int byte : digest) text << std::hex << std::setw(2) << std::setfill('0') << byte;
  return text.str();
}

Accesses ParseAccesses(std::string_view notes) {
  Accesses accesses;
  while (!notes.empty()) {
    const std::string_view note = TakeField(notes);
    accesses.emplace(static_cast<Access>(note.at(0)), note.substr(1));
  }
  return accesses;
}

std::optional<std::string> Cache::Load(const std::string& kind, const std::string& key) const try {
  const std::string path = folder_ / kind / key;
  std::string entry = ReadFile(path);
  const std::string digest = entry.substr(0, kDigestSize);
  if (Digest(entry.erase(0, kDigestSize)) != digest) return std::nullopt;
  utimensat(AT_FDCWD, path.c_str(), nullptr, 0);  // The entries that were used last stay longest.
  return entry;
} catch (const Error&) {
  return std::nullopt;
}

void Cache::Store(const std::string& kind, const std::string& key,
                  const std::string& content) const {
  const fs::path partial = folder_ / kind / ("." + key + std::to_string(getpid()));
  try {
    create_directories(partial.parent_path());
    WriteFile(partial, Digest(content) + content);
    rename(partial, folder_ / kind / key);
  } catch (const std::runtime_error&) {
    unlink(partial.c_str());
  }
}

std::string Cache::Portable(std::string_view text) const {
  return text == build_ ? kBuildMark : Replaced(text, build_ + "/", kBuildMark + std::string("/"));
}

std::string Cache::Local(std::string_view text) const { return Replaced(text, kBuildMark, build_); }

CachedStep::CachedStep(const Cache& cache, std::string kind, const Invocation& call,
                       const std::string& context)
    : cache_(cache), kind_(std::move(kind)) {
  clock_gettime(CLOCK_REALTIME_COARSE, &began_);  // The clock of file systems.
  command_ = kind_ + '\0' + context + '\0' + cache.Portable(fs::current_path().string()) + '\0' +
             call.command()[0];
  bool is_path = false;
  for (const std::string& word : call.arguments()) {
    command_ += '\0';
    if (word.starts_with("-I")) {
      command_ += "-I" + cache.Portable(word.substr(2));
    } else {
      command_ += is_path ? cache.Portable(word) : word;
    }
    is_path =
        word == "-I" || word == "-isystem" || word == "-iquote" || word == "-o" || word == "-MF";
  }
}

std::optional<Outcome> CachedStep::Find() const try {
  if (!cache_.exists()) return std::nullopt;
  const std::optional<std::string> questions = cache_.Load("reads", Digest(command_));
  if (!questions) return std::nullopt;
  const Accesses accesses = ParseAccesses(cache_.Local(*questions));
  const std::string key = command_ + Answers(accesses);
  for (const std::string& only_in : {std::string(), cache_.build()}) {
    if (const std::optional<std::string> entry = cache_.Load(kind_, Digest(key + only_in))) {
      std::string_view rest = *entry;
      const std::string_view messages = TakeField(rest), list = TakeField(rest);
      const size_t size = std::stoul(std::string(TakeField(rest)));
      return Outcome{std::string(rest.substr(0, size)), cache_.Local(messages), cache_.Local(list),
                     std::string(rest.substr(size)), accesses};
    }
  }
  return std::nullopt;
} catch (const std::runtime_error&) {  // The compiler will say why a file cannot be read.
  return std::nullopt;
}

void CachedStep::Keep(const Outcome& outcome, bool holds_directory) const try {
  if (!cache_.exists()) return;
  const std::string& build = cache_.build();
  const std::string key = command_ + Answers(outcome.accesses);
  // A dependency list escapes some characters, which would hide the path from Portable().
  const std::string tail = build.substr(build.find_last_of(" #$\\") + 1);
  const bool is_hidden = tail != build && outcome.dependency_list.find(tail) != build.npos;
  bool is_tied = holds_directory || is_hidden || command_.find(build) != command_.npos;
  std::string questions;
  for (const auto& [access, name] : outcome.accesses) {
    if (access == Access::kClock || !StillHolds(access, name, began_)) return;
    if (access == Access::kRead && name.starts_with(build + "/")) {
      is_tied = is_tied || !HasOnlyDirectives(ReadFile(name));
    }
    questions += static_cast<char>(access) + cache_.Portable(name) + '\0';
  }
  if (outcome.messages.find('\0') != std::string::npos) return;
  cache_.Store(kind_, Digest(key + (is_tied ? build : "")),
               cache_.Portable(outcome.messages + '\0' + outcome.dependency_list + '\0') +
                   std::to_string(outcome.product.size()) + '\0' + outcome.product +
                   outcome.transcript);
  cache_.Store("reads", Digest(command_), questions);
} catch (const std::runtime_error&) {  // A file has gone.
  return;
}

std::string CachedStep::Answers(const Accesses& questions) const {
  std::set<std::string> answers;  // In an order that does not depend on the build's path.
  for (const auto& [access, name] : questions) {
    const std::string answer = Answer(access, name);
    answers.insert(static_cast<char>(access) + cache_.Portable(name) + '\0' +
                   (answer == "=" + cache_.build() ? kBuildMark : cache_.Portable(answer)));
  }
  std::string text(1, '\0');
  for (const std::string& answer : answers) text += answer + '\0';
  return text;
}

}  // namespace optbench
