#include "compile_cache/watched_compiler.h"

#include <sys/mman.h>

#include <algorithm>

#include "base/files.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

std::string Absolute(const std::string& name) {
  return (fs::current_path() / name).lexically_normal();
}

Fd MemoryFile() {
  Fd file(Checked(memfd_create("optbench", MFD_CLOEXEC), "memfd_create"));
  fcntl(file.get(), F_SETFL, O_APPEND);
  return file;
}

std::string Take(const Fd& file) {
  std::string text = ReadFile(PathOf(file));
  Checked(ftruncate(file.get(), 0), "ftruncate");
  return text;
}

}  // namespace

WatchedCompiler::WatchedCompiler(const Invocation& call, bool killable,
                                 const std::string& stdout_path)
    : compiler_(call.command()[0]),
      object_(Absolute(call.output())),
      list_(Absolute(call.dependency_list())),
      stdout_(stdout_path),
      notes_(MemoryFile()),
      messages_(MemoryFile()),
      runner_(killable, stdout_path) {
  runner_.Watch(notes_, messages_);
  runner_.KeepLoaded(compiler_);
}

Words WatchedCompiler::Job(Invocation call) {
  call.Add({"-###"});
  runner_.Call(call.command());
  const std::vector<Words> jobs = JobsIn(TakeMessages());
  if (jobs.size() != 1) throw NeedsFullCompile();
  return jobs[0];
}

std::string WatchedCompiler::TakeMessages() {
  if (!fs::is_empty(stdout_)) throw NeedsFullCompile();
  return Take(messages_);
}

Accesses WatchedCompiler::TakeAccesses(const std::string& input) {
  Accesses accesses = ParseAccesses(Take(notes_));
  const auto is_look = [](const auto& each) { return each.first == Access::kLookedAt; };
  if (!accesses.contains({Access::kRead, input}) || std::ranges::none_of(accesses, is_look)) {
    throw NeedsFullCompile();  // It goes past the watcher, as a static clang does.
  }
  std::erase_if(accesses, [&](const auto& each) { return IsOurs(each.first, each.second); });
  for (const auto& [access, name] : accesses) {
    if (access == Access::kStarted || access == Access::kWritten) throw NeedsFullCompile();
  }
  return accesses;
}

bool WatchedCompiler::IsOurs(Access access, const std::string& name) const {
  std::error_code missing;
  if (access == Access::kStarted) return fs::equivalent(name, compiler_, missing);
  if (access == Access::kClock || access == Access::kVariable) return false;
  // clang writes under a random name and then renames. An advisor's channel is gone by now too.
  const bool is_gone =
      (access == Access::kWritten || name.ends_with(".in")) && !fs::exists(name, missing);
  const std::string path = Absolute(name);
  return is_gone || path == "/dev/urandom" || path == object_ || path == list_ ||
         path.starts_with(object_ + ".two-steps") || path.starts_with(object_ + ".optbench");
}

}  // namespace optbench
