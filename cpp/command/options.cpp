#include "command/options.h"

#include <filesystem>
#include <sstream>

namespace optbench {
namespace {

// Where an option has its value.
enum Form { kNoValue = 0, kJoined = 1, kNextWord = 2, kEither = kJoined | kNextWord };

struct Option {
  std::string_view name;
  Form form;
  Role role = Role::kOption;
};

// An option need be here only if it has a role, or takes the next word. The longest name wins.
constexpr Option kOptions[] = {
    {"-###", kNoValue, Role::kEarlyStop},
    {"--analyze", kNoValue, Role::kEarlyStop},
    {"--config", kNextWord},
    {"--output", kEither, Role::kOutput},
    {"--param", kNextWord},
    {"--precompile", kNoValue, Role::kEarlyStop},
    {"--serialize-diagnostics", kNextWord, Role::kSideOutput},
    {"--sysroot", kNextWord},
    {"--target=", kJoined, Role::kTarget},
    {"-B", kNextWord},
    {"-D", kNextWord},
    {"-E", kNoValue, Role::kEarlyStop},
    {"-I", kEither, Role::kIncludeFolder},
    {"-L", kEither, Role::kLibraryFolder},
    {"-M", kNoValue, Role::kEarlyStop},
    {"-MD", kNoValue, Role::kDependencies},
    {"-MF", kEither, Role::kDependencies},
    {"-MJ", kEither, Role::kDependencies},
    {"-MM", kNoValue, Role::kEarlyStop},
    {"-MMD", kNoValue, Role::kDependencies},
    {"-MP", kNoValue, Role::kDependencies},
    {"-MQ", kEither, Role::kDependencies},
    {"-MT", kEither, Role::kDependencies},
    {"-Rpass", kJoined, Role::kSideOutput},
    {"-S", kNoValue, Role::kEarlyStop},
    {"-T", kEither},
    {"-U", kNextWord},
    {"-Wl,", kJoined, Role::kLinker},
    {"-Wp,-M", kJoined, Role::kDependencies},
    {"-Wp,-MD,", kJoined, Role::kDependencies},
    {"-Wp,-MMD,", kJoined, Role::kDependencies},
    {"-Xanalyzer", kNextWord},
    {"-Xassembler", kNextWord},
    {"-Xclang", kNextWord},
    {"-Xlinker", kNextWord, Role::kLinker},
    {"-Xpreprocessor", kNextWord},
    {"-aux-info", kNextWord},
    {"-c", kNoValue, Role::kCompileOnly},
    {"-cc1", kNoValue, Role::kEarlyStop},
    {"-cxx-isystem", kEither, Role::kIncludeFolder},
    {"-dumpbase", kNextWord},
    {"-dumpdir", kNextWord},
    {"-e", kNextWord},
    {"-emit-ast", kNoValue, Role::kEarlyStop},
    {"-emit-header-unit", kNoValue, Role::kEarlyStop},
    {"-emit-llvm", kNoValue, Role::kEarlyStop},
    {"-emit-llvm-bc", kNoValue, Role::kEarlyStop},
    {"-emit-module", kJoined, Role::kEarlyStop},
    {"-emit-pch", kNoValue, Role::kEarlyStop},
    {"-emit-reduced-module", kJoined, Role::kEarlyStop},
    {"-extract-api", kNoValue, Role::kEarlyStop},
    {"-fdriver-only", kNoValue, Role::kEarlyStop},
    {"-ffunction-sections", kNoValue, Role::kBackEnd},
    {"-fmodule-header", kJoined, Role::kEarlyStop},
    {"-fmodule-output", kJoined, Role::kDependencies},
    {"-foptimization-record-", kJoined, Role::kSideOutput},
    {kBackEndPlugin, kJoined, Role::kBackEnd},
    {"-fsave-optimization-record", kJoined, Role::kSideOutput},
    {"-fstack-usage", kNoValue, Role::kSideOutput},
    {"-fsyntax-only", kNoValue, Role::kEarlyStop},
    {"-fthinlto-index=", kJoined, Role::kThinLtoIndex},
    {"-ftime-trace", kJoined, Role::kSideOutput},
    {"-funique-section-names", kNoValue, Role::kBackEnd},
    {"-gsplit-dwarf", kJoined, Role::kSideOutput},
    {"-idirafter", kEither, Role::kIncludeFolder},
    {"-imacros", kNextWord},
    {"-include", kNextWord},
    {"-include-pch", kNextWord},
    {"-iprefix", kNextWord},
    {"-iquote", kEither, Role::kIncludeFolder},
    {"-isysroot", kNextWord},
    {"-isystem", kEither, Role::kIncludeFolder},
    {"-isystem-after", kNextWord},
    {"-ivfsoverlay", kNextWord},
    {"-iwithprefix", kNextWord},
    {"-iwithprefixbefore", kNextWord},
    {"-l", kEither, Role::kLibrary},
    {"-mllvm", kEither, Role::kLlvm},
    {"-o", kEither, Role::kOutput},
    {"-resource-dir", kNextWord},
    {"-rpath", kNextWord},
    {"-save-temps", kJoined, Role::kSideOutput},
    {"-specs", kNextWord},
    {"-target", kNextWord, Role::kTarget},
    {"-u", kNextWord},
    {"-x", kEither, Role::kLanguage},
    {"-z", kNextWord},
};

Option OptionOf(std::string_view word) {
  Option found{"", kNoValue};
  for (const Option& option : kOptions) {
    const bool fits = option.form & kJoined ? word.starts_with(option.name) : word == option.name;
    if (fits && option.name.size() > found.name.size()) found = option;
  }
  return found;
}

// Takes the option at `at`, and moves that on to its value if it is the next word.
Argument TakeOption(const Words& words, size_t& at) {
  const std::string& word = words[at];
  const Option option = OptionOf(word);
  Argument argument{option.role, std::string(option.name), {word}, {}, ""};
  if (word == option.name && (option.form & kNextWord) && at + 1 < words.size()) {
    argument.words.push_back(words[++at]);
    argument.values = {words[at]};
  } else if (option.name == "-Wl,") {
    std::istringstream parts(word.substr(option.name.size()));
    for (std::string part; std::getline(parts, part, ',');) argument.values.push_back(part);
  } else if (option.form & kJoined) {
    const size_t size = option.name.size();
    argument.values = {word.substr(size + (size > 2 && word[size] == '='))};
  }
  return argument;
}

Role RoleOfFile(const Argument& file) {
  const std::string language = LanguageOf(file), name = file.value();
  if (language.ends_with("-header")) return Role::kHeader;
  if (!language.empty() || name == "-") return Role::kSource;
  std::error_code too_long;
  const bool is_file = name.ends_with(".o") || std::filesystem::is_regular_file(name, too_long);
  return is_file ? Role::kLinkInput : Role::kOption;
}

}  // namespace

std::string_view NameOf(Role role) {
  constexpr std::string_view kNames[] = {
      "option",         "compile_only", "early_stop",     "output",   "language", "target",
      "include_folder", "dependencies", "side_output",    "back_end", "llvm",     "thinlto_index",
      "linker",         "library",      "library_folder", "source",   "header",   "link_input"};
  static_assert(std::size(kNames) == static_cast<size_t>(Role::kLinkInput) + 1);
  return kNames[static_cast<size_t>(role)];
}

void ParseArguments(const Words& words, std::vector<Argument>& arguments) {
  std::string language;
  for (const Argument& each : arguments) {
    if (each.role == Role::kLanguage) language = each.value();
  }
  for (size_t at = 0; at < words.size(); ++at) {
    const std::string& word = words[at];
    if (word.starts_with('-') && word != "-") {
      arguments.push_back(TakeOption(words, at));
      if (arguments.back().role == Role::kLanguage) language = arguments.back().value();
      continue;
    }
    Argument file{Role::kOption, "", {word}, {word}, language == "none" ? "" : language};
    file.role = RoleOfFile(file);
    const bool follows_unknown_option =
        !arguments.empty() && arguments.back().name.empty() && arguments.back().values.empty();
    if (file.is_file() || !follows_unknown_option) {
      arguments.push_back(std::move(file));
    } else {  // Since it is no file, it will be that option's value.
      arguments.back().words.push_back(word);
      arguments.back().values = {word};
    }
  }
}

Role RoleOfOption(std::string_view word) { return OptionOf(word).role; }

const std::map<std::string, std::string>& Languages() {
  static const std::map<std::string, std::string> kLanguages = [] {
    const std::pair<const char*, Words> suffixes_by_language[] = {
        {"c", {".c"}},
        {"c++", {".cc", ".cpp", ".cxx", ".c++", ".cp", ".C", ".CC", ".CPP"}},
        {"c++-module", {".cppm", ".ccm", ".cxxm", ".c++m", ".ixx"}},
        {"c++-header", {".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".tcc"}},
        {"cpp-output", {".i"}},
        {"c++-cpp-output", {".ii"}},
        {"ir", {".ll", ".bc"}},
        {"pcm", {".pcm"}},
        {"ast", {".ast"}},
        {"assembler", {".s"}},
        {"assembler-with-cpp", {".S", ".sx"}},
    };
    std::map<std::string, std::string> languages;
    for (const auto& [language, suffixes] : suffixes_by_language) {
      for (const std::string& suffix : suffixes) languages[suffix] = language;
    }
    return languages;
  }();
  return kLanguages;
}

std::string LanguageOf(const Argument& file) {
  if (!file.language.empty()) return file.language;
  const auto found = Languages().find(std::filesystem::path(file.value()).extension());
  return found == Languages().end() ? "" : found->second;
}

bool IsSourceName(const std::string& name) {
  const std::string language = LanguageOf({Role::kSource, "", {name}, {name}, ""});
  return !language.empty() && !language.ends_with("-header") && !language.starts_with("assembler");
}

}  // namespace optbench
