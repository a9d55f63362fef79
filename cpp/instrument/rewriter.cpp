#include "instrument/rewriter.h"

#include "instrument/placement.h"
#include "instrument/table_format.h"

namespace optbench {
namespace {

using std::to_string;

// One copy survives in each module. Its constructor tells the runtime, if there is one, that a
// module was loaded; without the runtime the program runs as usual.
constexpr char kModuleSupport[] = R"(
.weak __optbench_module_loaded
.hidden __start_optbench_counts, __stop_optbench_counts
.section .text.__optbench_init,"axG",@progbits,__optbench_init,comdat
.weak __optbench_init
.hidden __optbench_init
__optbench_init:
  endbr64
  movq __optbench_module_loaded@GOTPCREL(%rip), %rax
  testq %rax, %rax
  jz 1f
  jmpq *%rax
1:
  retq
  .reloc ., R_X86_64_NONE, .Loptbench_note
.section .init_array.00000,"awG",@init_array,__optbench_init,comdat
.p2align 3
.quad __optbench_init
.section .note.optbench,"aG",@note,__optbench_init,comdat
.p2align 2
.Loptbench_note:
.long 9, 8, 1
.asciz "optbench"
.p2align 2
.long __start_optbench_counts - ., __stop_optbench_counts - .
)";

// Linux leaves %gs to the program. Its base is 0 until the runtime points a thread at counters of
// its own, so a probe needs no lock, no register and no relocation at load time.
std::string Probe(size_t counter, bool flags_live, const Line& line) {
  const std::string address = "%gs:.Loptbench_counts+" + to_string(8 * counter) + "(%rip)";
  std::string text = "incq " + address + "\n";
  if (flags_live) {
    const auto moved = [&](int bytes) {
      return line.frame_follows_rsp ? ".cfi_adjust_cfa_offset " + to_string(bytes) + "\n" : "";
    };
    // Steps over the red zone to borrow a register. None of this touches the flags.
    text = "leaq -128(%rsp), %rsp\n" + moved(128) + "pushq %rax\n" + moved(8) + "movq " + address +
           ", %rax\nleaq 1(%rax), %rax\nmovq %rax, " + address + "\npopq %rax\n" + moved(-8) +
           "leaq 128(%rsp), %rsp\n" + moved(-128);
  }
  return line.intel_syntax ? ".att_syntax\n" + text + ".intel_syntax noprefix\n" : text;
}

std::string Label(const char* role, size_t counter) {
  return std::string(".Loptbench_") + role + to_string(counter);
}

std::string TableRecord(const Assembly& assembly, const Function& function, size_t first_counter) {
  const std::string code = Label("start", first_counter);
  // "o" ties the record to the function's section, and "?" puts it in the same COMDAT group.
  std::string text = std::string(".pushsection ") + table::kSection + ",\"o?\",@progbits," + code +
                     "\n.long " + to_string(table::kMagic) + ", " +
                     to_string(function.name.size()) + "\n.quad " +
                     to_string(function.blocks.size()) + ", " + code + ", .Loptbench_counts+" +
                     to_string(8 * first_counter) + "\n.ascii \"";
  for (const char c : function.name)
    text += c == '"' || c == '\\' ? std::string{'\\', c} : std::string{c};
  text += "\"\n";
  size_t counter = first_counter;
  for (const Block& block : function.blocks) {
    int spills = 0, reloads = 0;
    for (const Step& step : block.steps) {
      spills += assembly.lines[step.last_line].spill;
      reloads += assembly.lines[step.last_line].reload;
    }
    text += ".long ";
    for (const char* role : {"start", "probe", "resume", "end"}) {
      text += Label(role, counter) + "-" + code + ", ";
    }
    text += to_string(spills) + ", " + to_string(reloads) + "\n";
    ++counter;
  }
  return text + ".popsection\n";
}

}  // namespace

std::string WithCounters(const Assembly& assembly, std::vector<Function> functions) {
  const std::vector<Line>& lines = assembly.lines;
  std::vector<std::string> before(lines.size() + 1);
  size_t counter = 0;
  for (Function& function : functions) {
    PlaceProbes(assembly, function);
    const size_t first_counter = counter;
    for (const Block& block : function.blocks) {
      const Line& context = lines[std::min(block.probe_line, lines.size() - 1)];
      before[block.steps.front().line] += Label("start", counter) + ":\n";
      before[block.probe_line] += Label("probe", counter) + ":\n" +
                                  Probe(counter, block.flags_live, context) +
                                  Label("resume", counter) + ":\n";
      before[block.steps.back().last_line + 1] += Label("end", counter) + ":\n";
      ++counter;
    }
    before[function.blocks.back().steps.back().last_line + 1] +=
        TableRecord(assembly, function, first_counter);
  }

  std::string text;
  for (size_t i = 0; i < lines.size(); ++i)
    text.append(before[i]).append(lines[i].text).append("\n");
  text += before.back();
  if (counter == 0) return text;
  return text + ".att_syntax\n.section optbench_counts,\"awR\",@nobits\n.p2align 3\n" +
         ".Loptbench_counts:\n.zero " + to_string(8 * counter) + "\n" + kModuleSupport;
}

}  // namespace optbench
