#include "command/command_record.h"

#include <utility>

#include "base/files.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

fs::path RealOutput(const Invocation& call) {
  return fs::weakly_canonical(fs::absolute(call.output()));
}

fs::path RecordFile(const fs::path& settings, const Invocation& call) {
  return settings.parent_path() / "commands" / RealOutput(call).relative_path() += ".json";
}

// A JSON library would refuse a word that is not UTF-8, so the bytes are only quoted.
std::string JsonWords(const Words& words) {
  std::string text;
  for (const std::string& word : words) text += (text.empty() ? "" : ", ") + Quoted(word);
  return "[" + text + "]";
}

const char* KindOf(const Invocation& call) {
  return call.links() ? "link" : call.makes_object() ? "compile" : "other";
}

}  // namespace

void CommandRecord::Forget(const Invocation& call) const {
  if (call.writes_file()) fs::remove(RecordFile(settings, call));
}

void CommandRecord::Write(const Invocation& call) const {
  if (!call.writes_file()) return;
  std::ostringstream text;
  text << std::boolalpha << "{\"kind\": " << Quoted(KindOf(call))
       << ",\n\"output\": " << Quoted(RealOutput(call).string())
       << ",\n\"directory\": " << Quoted(fs::current_path().string())
       << ",\n\"settings\": " << Quoted(settings)
       << ",\n\"compiler\": " << Quoted(call.command()[0])
       << ",\n\"source\": " << Quoted(call.source()) << ",\n\"is_harness\": " << is_harness
       << ",\n\"inputs\": " << JsonWords(call.links() ? call.LinkedFiles() : Words())
       << ",\n\"has_linker_script\": " << call.has_linker_script()
       << ",\n\"writes_map\": " << call.PassesToLinker({"-Map", "--Map"})
       << ",\n\"generates_code\": " << generates_code
       << ",\n\"kept_code\": " << JsonWords(kept_code) << ",\n\"arguments\": [";
  for (const char* separator = "\n"; const Argument& each : call.parsed()) {
    text << std::exchange(separator, ",\n") << "[" << Quoted(NameOf(each.role)) << ", "
         << JsonWords(each.words) << ", " << JsonWords(each.values) << "]";
  }
  const fs::path file = RecordFile(settings, call);
  const std::string partial = file.string() + "." + std::to_string(getpid());
  fs::create_directories(file.parent_path());
  WriteFile(partial, text.str() + "]}\n");
  fs::rename(partial, file);
}

}  // namespace optbench
