#include "harness/sample_log.h"

namespace optbench {
namespace {

std::string Dump(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace

SampleLog::SampleLog(const std::string& path, std::function<void()> on_case)
    : path_(path),
      file_(Checked(open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666), path)),
      on_case_(std::move(on_case)) {}

void SampleLog::AddSample(int index, nlohmann::json sample) {
  sample["case"] = index;
  const std::string line = Dump(sample) + "\n";
  const std::lock_guard lock(writing_);
  for (std::string_view rest = line; !rest.empty();) {
    rest.remove_prefix(
        Checked(Retry([&] { return write(file_.get(), rest.data(), rest.size()); }), path_));
  }
  if (index != kWholeProgram) on_case_();
}

void SampleLog::AddFailure(int index, const Failure& failure, const std::string& output,
                           const std::string& after) {
  nlohmann::json record{{"status", failure.status}, {"message", failure.message}};
  if (!output.empty()) record["output"] = output;
  if (!after.empty()) record["after"] = nlohmann::json::array({after});
  AddSample(index, std::move(record));
}

std::string ToUtf8(const std::string& bytes) { return nlohmann::json::parse(Dump(bytes)); }

}  // namespace optbench
