#include "command/single_steps.h"

#include <algorithm>
#include <set>

namespace optbench {
namespace {

namespace fs = std::filesystem;

bool TakesNextWord(const std::string& flag) {
  static const std::set<std::string> kFlags = {"--config",
                                               "--output",
                                               "--param",
                                               "--serialize-diagnostics",
                                               "--sysroot",
                                               "-MF",
                                               "-MJ",
                                               "-MQ",
                                               "-MT",
                                               "-Xassembler",
                                               "-Xclang",
                                               "-Xlinker",
                                               "-Xpreprocessor",
                                               "-aux-info",
                                               "-dumpbase",
                                               "-dumpdir",
                                               "-idirafter",
                                               "-imacros",
                                               "-include",
                                               "-include-pch",
                                               "-iquote",
                                               "-isysroot",
                                               "-isystem",
                                               "-mllvm",
                                               "-rpath",
                                               "-specs",
                                               "-target"};
  return kFlags.contains(flag) || (flag.size() == 2 && flag[0] == '-' &&
                                   std::string_view("BDILTUelouxz").find(flag[1]) != flag.npos);
}

bool IsForLinkerAlone(const std::string& flag) {
  return flag.starts_with("-l") || flag.starts_with("-L") || flag.starts_with("-Wl,") ||
         flag == "-Xlinker";
}

bool IsSourceFile(const std::string& name) {
  const fs::path extension = fs::path(name).extension();
  return extension == ".s" || extension == ".S" || extension == ".sx" ||
         !Invocation({"cc", name}).source().empty();
}

bool IsHeaderFile(const fs::path& name) {
  static const std::set<fs::path> kExtensions = {".h", ".hh", ".hpp", ".hxx", ".h++", ".H", ".tcc"};
  return kExtensions.contains(name.extension());
}

bool IsFile(const std::string& word) {
  std::error_code too_long;
  return fs::is_regular_file(word, too_long);
}

void KeepAs(const fs::path& file, const fs::path& name) {
  std::error_code cannot_link;
  fs::create_hard_link(fs::canonical(file), name, cannot_link);
  if (cannot_link) fs::copy_file(file, name);
}

}  // namespace

CommandLine::CommandLine(const Invocation& call) : call_(call) {
  const Words& words = call.arguments();
  std::string language;
  for (size_t i = 0; i < words.size(); ++i) {
    const std::string& word = words[i];
    Words group{word};
    if (TakesNextWord(word) && i + 1 < words.size()) group.push_back(words[++i]);
    const auto value = [&](size_t start) { return word.size() > start ? word.substr(start) : ""; };
    if (word == "-c") continue;
    if (word.starts_with("-o") || word.starts_with("--output")) {
      output_ = group.size() > 1 ? group[1] : value(word[1] == 'o' ? 2 : sizeof "--output");
    } else if (word.starts_with("-x")) {
      language = group.size() > 1 ? group[1] : value(2);
      if (language == "none") language.clear();
    } else if (word.starts_with('-') && word != "-") {
      arguments_.push_back({IsForLinkerAlone(word) ? kLinkOption : kOption, group, ""});
    } else if (language.empty() ? IsHeaderFile(word) : language.ends_with("-header")) {
      arguments_.push_back({kHeader, group, language});
    } else if (!language.empty() || word == "-" || IsSourceFile(word)) {
      arguments_.push_back({kSource, group, language});
    } else {  // If it is no file, it may be the value of a flag that we do not know.
      arguments_.push_back({IsFile(word) ? kLinkInput : kOption, group, ""});
    }
  }
}

Words CommandLine::files() const {
  Words files(!output_.empty(), output_);
  for (const Argument& each : arguments_) {
    if (each.kind != kOption && each.kind != kLinkOption) files.push_back(each.words[0]);
  }
  return files;
}

Words CommandLine::sources() const {
  Words sources;
  for (const Argument& each : arguments_) {
    if (each.kind == kSource) sources.push_back(each.words[0]);
  }
  return sources;
}

bool CommandLine::reads_stdin() const {
  return std::ranges::count(arguments_, Words{"-"}, &Argument::words) > 0;
}

bool CommandLine::makes_code() const {
  const auto has = [&](Kind kind) { return std::ranges::count(arguments_, kind, &Argument::kind); };
  Invocation as_link({"cc", "-o", "any"});
  for (const Argument& each : arguments_) {
    if (each.kind == kOption) as_link.Add(each.words);
  }
  if (!as_link.links() || output_ == "-") return false;
  if (call_.Has("-c")) return has(kSource) == 1 || (has(kSource) && output_.empty());
  return has(kSource) || has(kLinkInput) || (!has(kHeader) && !output_.empty());
}

Invocation CommandLine::Compile(const Argument& source, const std::string& object) const {
  Invocation step({call_.command()[0]});
  for (const Argument& each : arguments_) {
    if (each.kind == kOption) step.Add(each.words);
  }
  if (!source.language.empty()) step.Add({"-x", source.language});
  step.Add({"-c", source.words[0], "-o", object});
  return step;
}

std::vector<Invocation> CommandLine::SingleSteps(const fs::path& build,
                                                 const fs::path& objects) const {
  const auto object_of = [](const Argument& each) {
    return fs::path(each.words[0]).filename().replace_extension(".o").string();
  };
  std::vector<Invocation> steps;
  if (call_.Has("-c")) {
    for (const Argument& each : arguments_) {
      if (each.kind != kSource) continue;
      steps.push_back(Compile(each, output_.empty() ? object_of(each) : output_));
    }
    return steps;
  }

  const fs::path output = output_.empty() ? "a.out" : output_;
  const auto in_build = [&](const fs::path& file) {
    const fs::path name = fs::weakly_canonical(fs::absolute(file)).lexically_relative(build);
    return *name.begin() == ".." ? fs::path() : name;
  };
  const fs::path name = in_build(output);
  const fs::path folder =
      objects / (name.empty() ? fs::absolute(output).lexically_normal().relative_path() : name);
  fs::remove_all(folder);
  fs::create_directories(folder);
  const bool lists_headers = (call_.Has("-MD") || call_.Has("-MMD")) && !call_.Has("-MF");
  Invocation link({call_.command()[0]});
  int number = 0;
  for (const Argument& each : arguments_) {
    const bool is_object = each.kind == kLinkInput && each.words[0].ends_with(".o") &&
                           !in_build(each.words[0]).empty();
    if (each.kind != kSource && !is_object) {
      if (each.kind != kHeader) link.Add(each.words);  // `$(CC) $^` often has some.
      continue;
    }
    const fs::path object = folder / std::to_string(++number) / object_of(each);
    fs::create_directory(object.parent_path());
    link.Add({object});
    if (is_object) {
      KeepAs(each.words[0], object);
      continue;
    }
    steps.push_back(Compile(each, object));
    if (lists_headers) {
      steps.back().Add({"-MF", fs::path(output).replace_extension(".d"), "-MQ", output});
    }
  }
  link.Add({"-o", output});
  steps.push_back(link);
  return steps;
}

}  // namespace optbench
