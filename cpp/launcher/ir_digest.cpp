#include "launcher/ir_digest.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/files.h"
#include "command/stages.h"
#include "compile_cache/step_cache.h"
#include "launcher/bitstream.h"

namespace optbench {
namespace {

// The numbers are those of LLVMBitCodes.h. Whatever is not named here counts.
constexpr uint64_t kModuleBlock = 8, kFunctionBlock = 12, kStringsBlock = 23;
const std::set<uint64_t> kIncidentalBlocks = {13,          // The writer's version.
                                              14, 25,      // Tables of names.
                                              15, 16, 22,  // Metadata.
                                              18,          // The order of uses.
                                              20, 24};     // LTO's summaries.
// A table's offset, the source's name and the module's hash.
const std::set<uint64_t> kIncidentalOfModule = {13, 16, 17};
// Source lines, and where variables are.
const std::set<uint64_t> kIncidentalOfFunction = {33, 35, 61, 62, 63, 64, 65};
// The records of a variable, function, COMDAT, alias and ifunc start with the offset and size of
// a name. Each is given with the place of its other offset among the strings, that of a partition.
const std::map<uint64_t, size_t> kNamedRecords = {{7, 16}, {8, 19}, {12, 0}, {14, 11}, {18, 8}};

// Text stays as it is, so that a path can be found in it.
void AppendNumber(std::string& text, uint64_t number) {
  text += static_cast<char>(std::min<uint64_t>(number, 255));
  if (number >= 255) text.append(reinterpret_cast<const char*>(&number), sizeof number);
}

// ThinLTO adds a hash of the source's path and debug information to the names that it exports.
std::string WithoutModuleHash(std::string name) {
  constexpr std::string_view kMark = ".llvm.";
  for (size_t at = 0; (at = name.find(kMark, at)) != name.npos;) {
    at += kMark.size();
    name.erase(at, name.find_first_not_of("0123456789", at) - at);
  }
  return name;
}

std::string EssenceOf(std::string_view bitcode) {
  std::string text;
  std::string_view strings;
  std::vector<std::pair<uint64_t, uint64_t>> names;
  const auto enters = [&](uint64_t block) {
    if (kIncidentalBlocks.contains(block)) return false;
    for (const uint64_t number : {block, uint64_t{0}}) AppendNumber(text, number);
    return true;
  };
  ReadBitstream(bitcode, enters, [&](BitRecord& record) {
    auto& [block, code, operands, blob] = record;
    if (block == kStringsBlock) return void(strings = blob);
    if (block == kModuleBlock && kIncidentalOfModule.contains(code)) return;
    if (block == kFunctionBlock && kIncidentalOfFunction.contains(code)) return;
    if (block == kModuleBlock && kNamedRecords.contains(code)) {
      names.emplace_back(std::exchange(operands.at(0), 0), std::exchange(operands.at(1), 0));
      if (const size_t other = kNamedRecords.at(code); other < operands.size()) operands[other] = 0;
    }
    for (const uint64_t number : {block, code, operands.size()}) AppendNumber(text, number);
    for (const uint64_t number : operands) AppendNumber(text, number);
    text.append(blob) += '\0';
  });
  for (const auto& [offset, size] : names) {
    text += WithoutModuleHash(std::string(strings.substr(offset, size))) + '\0';
  }
  return text;
}

// `text` is what LLVM has written between the quotes of an .ascii directive.
std::string Unescaped(std::string_view text) {
  constexpr std::string_view kLetters = "bfnrt\"\\", kMeanings = "\b\f\n\r\t\"\\";
  std::string bytes;
  for (size_t at = 0; at < text.size(); ++at) {
    if (text[at] != '\\') {
      bytes += text[at];
    } else if (std::isdigit(text.at(++at))) {
      int byte = 0;
      for (const char digit : text.substr(at, 3)) byte = 8 * byte + (digit - '0');
      bytes += static_cast<char>(byte);
      at += 2;
    } else {
      bytes += kMeanings.at(kLetters.find(text[at]));
    }
  }
  return bytes;
}

}  // namespace

std::string WithoutFolder(std::string_view text, const std::string& build) {
  std::string result;
  for (size_t at = 0; (at = text.find(build)) != text.npos;) {
    result += text.substr(0, at);
    text.remove_prefix(at + build.size());
    const bool is_whole = text.empty() || std::string_view("/:\" \0", 5).find(text[0]) != text.npos;
    result += is_whole ? "\1build\1" : build;
  }
  return result.append(text);
}

std::string DigestOfBitcode(std::string_view bitcode, const std::string& build) try {
  const std::string text = EssenceOf(bitcode);
  // Inline assembly can take in other files.
  if (text.find(".incbin") != text.npos || text.find(".include \"") != text.npos) return "";
  return Digest(WithoutFolder(text, build));
} catch (const std::exception&) {  // A later LLVM may have another format.
  return "";
}

std::string DigestOfEmbeddedIr(const std::string& assembly, const std::string& build) {
  constexpr std::string_view kLabel = "\n.Lllvm.embedded.module:\n";
  std::string text = ReadFile(assembly);
  const size_t label = text.rfind(kLabel);
  if (label == text.npos) return "";
  const size_t start = label + kLabel.size(), size = text.find('\n', start) - start;
  const std::string_view line = std::string_view(text).substr(start, size);
  const size_t quote = line.find('"');
  if (quote == line.npos) return "";
  std::string bitcode = Unescaped(line.substr(quote + 1, line.rfind('"') - quote - 1));
  if (line.starts_with("\t.asciz")) bitcode += '\0';
  WriteFile(assembly, text.erase(start, size));
  return DigestOfBitcode(bitcode, build);
}

std::string DigestOfCompile(Runner& runner, const Invocation& call, const std::string& build) try {
  if (!std::filesystem::is_regular_file(call.source()) || call.source().starts_with("/dev/"))
    return "";
  const ScratchFolder scratch(call.output() + ".ir");
  Invocation front = WithoutBackEndOptions(call).Without([](const Argument& each) {
    return each.role == Role::kDependencies || each.role == Role::kSideOutput;
  });
  front.Add({"-emit-llvm", "-w", "-o", scratch / "optimised.bc"});
  runner.Call(front.command());
  return DigestOfBitcode(ReadFile(scratch / "optimised.bc"), build);
} catch (const CompilerFailed&) {
  return "";
}

}  // namespace optbench
