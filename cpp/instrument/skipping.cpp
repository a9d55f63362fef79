#include "instrument/skipping.h"

#include <algorithm>

#include "base/files.h"
#include "instrument/ir_text.h"

namespace optbench {
namespace {

using std::string_view;

// open(path, O_WRONLY | O_APPEND), write(it, 1 byte), write(2, message), exit_group(125).
constexpr char kTrap[] = R"(
module asm ".text"
module asm ".type __optbench_skipped,@function"
module asm "__optbench_skipped:"
module asm "movl $2, %eax; leaq .Lentered(%rip), %rdi; movl $0x401, %esi; syscall"
module asm "movl %eax, %edi; movl $1, %eax; leaq .Lwhy(%rip), %rsi; movl $1, %edx; syscall"
module asm "movl $1, %eax; movl $2, %edi; movl $.Lentered-.Lwhy, %edx; syscall"
module asm "movl $231, %eax; movl $125, %edi; syscall; ud2"
module asm ".Lwhy: .ascii \22optbench: this build leaves out code that its cases had not run. \22"
module asm ".ascii \22For a whole one, name a build_path.\5Cn\22"
module asm ".Lentered: .byte )";

// The linker must take the same members from archives, since they may have constructors.
std::string KeepUndefined(string_view line) {
  const bool is_variable = line.starts_with('@') && Has(line, " = external ");
  if ((!is_variable && !line.starts_with("declare ")) || Has(line, " extern_weak ")) return "";
  const std::string name(NameIn(line));
  if (name.empty() || name.starts_with("llvm.")) return "";
  const std::string type = Has(line, " thread_local") ? "; .type " + name + ",@tls_object" : "";
  return "module asm \".globl " + name + type + "\"\n";
}

}  // namespace

Coverage::Coverage(const std::string& build) {
  const std::string folder = build + "/.optbench/coverage/";
  if (build.empty() || !std::filesystem::exists(folder + "known")) return;
  folder_ = folder;
  known_ = ReadFile(folder + "known");
}

std::string Coverage::executed() const {
  return known_.substr(known_.find('\n', known_.rfind('#')));
}

void Coverage::NoteCompiled(const std::string& digest) const {
  if (!folder_.empty()) std::ofstream(folder_ + "seen", std::ios::app) << "#" + digest + "\n";
}

std::string OnlyExecuted(string_view ir, string_view names) {
  if (!HasIndependentFunctions(ir)) return "";
  Names executed, pinned, skipped, used;
  while (!names.empty()) {
    const string_view line = TakeUntil(names, "\n");
    // A part that the back end split off has a suffix, such as .cold.
    for (size_t end = 0; (end = line.find_first_of(".\n", end + 1)) != line.npos;) {
      executed.insert(line.substr(0, end));
    }
  }
  AddNames(ir, "blockaddress(@", pinned);
  const std::vector<Item> items = ItemsOf(ir);
  for (const Item& item : items) {
    if (Has(item.head, " ifunc ")) AddNames(item.head, "@", pinned);  // Resolvers have no counters.
    // Assembly in a body may define symbols, and a private function has none to be known by.
    if (!item.body.empty() && !item.name.empty() && !executed.contains(item.name) &&
        !pinned.contains(item.name) && !Has(item.body, " asm ") &&
        !item.head.starts_with("define private ")) {
      skipped.insert(item.name);
    } else {
      AddNames(item.head, "@", used);
      AddNames(item.body, "@", used);
    }
  }
  if (skipped.empty()) return "";

  std::string text, undefined;
  for (const Item& item : items) {
    if (!skipped.contains(item.name)) {
      undefined += KeepUndefined(item.head);
      AppendTo(text, item);
    } else if (!item.head.starts_with("define internal ") || used.contains(item.name)) {
      text.append(item.head).append(kSkippedBody);
    }
  }
  return text + undefined;
}

std::string Trap(const std::string& entered) {
  std::string text = kTrap;
  for (const unsigned char byte : entered) text += std::to_string(byte) + ",";
  return text + "0\"\n";
}

}  // namespace optbench
