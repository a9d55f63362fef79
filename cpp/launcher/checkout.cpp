#include "launcher/checkout.h"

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

}  // namespace optbench
