#include "launcher/checkout.h"

#include <algorithm>
#include <filesystem>

namespace optbench {

Invocation WithRelativeCheckout(const Invocation& call, const std::string& build) {
  const std::string checkout = build + "/.source";
  if (call.links() || std::filesystem::current_path() != build) return call;
  Words command{call.command()[0]};
  bool has_changed = false;
  for (const Argument& each : call.parsed()) {
    const bool is_path = each.is_file() || each.role == Role::kIncludeFolder;
    for (std::string word : each.words) {
      if (const size_t at = word.find(checkout); is_path && at != std::string::npos) {
        word.erase(at, build.size() + 1);
        has_changed = true;
      }
      command.push_back(std::move(word));
    }
  }
  return has_changed ? Invocation(command) : call;
}

Words FlagsForProfiledCheckout(const Invocation& call, const std::string& build) {
  const std::string option = "-static-func-strip-dirname-prefix=";
  const bool has_profile = call.Has("-fprofile-generate") ||
                           !call.SuffixOf("-fprofile-use=").empty() ||
                           !call.SuffixOf("-fprofile-instr-use=").empty();
  const bool is_whole = call.source().starts_with(build + "/.source/");
  if (!has_profile || !is_whole || !call.SuffixOf(option).empty()) return {};
  return {"-mllvm", option + std::to_string(std::ranges::count(build, '/') + 1)};
}

}  // namespace optbench
