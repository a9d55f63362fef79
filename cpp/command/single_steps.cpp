#include "command/single_steps.h"

namespace optbench {
namespace {

namespace fs = std::filesystem;

// Each step gets its own of these.
bool IsOfOneStep(const Argument& each) {
  return each.role == Role::kCompileOnly || each.role == Role::kOutput ||
         each.role == Role::kLanguage;
}

Invocation CompileOptions(const Invocation& call) {
  return call.Without([](const Argument& each) {
    return IsOfOneStep(each) || each.is_file() || each.is_for_linker();
  });
}

Invocation CompileOf(const Invocation& call, const Argument& source, const std::string& object) {
  Invocation step = CompileOptions(call);
  if (!source.language.empty()) step.Add({"-x", source.language});
  step.Add({"-c", source.value(), "-o", object});
  return step;
}

std::string ObjectOf(const Argument& file) {
  return fs::path(file.value()).filename().replace_extension(".o");
}

void KeepAs(const fs::path& file, const fs::path& name) {
  std::error_code cannot_link;
  fs::create_hard_link(fs::canonical(file), name, cannot_link);
  if (cannot_link) fs::copy_file(file, name);
}

}  // namespace

bool MakesCode(const Invocation& call) {
  if (CompileOptions(call).stops_before_object() || call.output() == "-") return false;
  const size_t sources = call.sources().size();
  if (call.Has(Role::kCompileOnly)) return sources == 1 || (sources && call.output().empty());
  return sources || call.Has(Role::kLinkInput) ||
         (!call.Has(Role::kHeader) && !call.output().empty());
}

std::vector<Invocation> SingleSteps(const Invocation& call, const fs::path& build,
                                    const fs::path& objects) {
  std::vector<Invocation> steps;
  if (call.Has(Role::kCompileOnly)) {
    for (const Argument& each : call.parsed()) {
      if (each.role != Role::kSource) continue;
      steps.push_back(
          CompileOf(call, each, call.output().empty() ? ObjectOf(each) : call.output()));
    }
    return steps;
  }

  const fs::path output = call.output().empty() ? "a.out" : call.output();
  const auto in_build = [&](const fs::path& file) {
    const fs::path name = fs::weakly_canonical(fs::absolute(file)).lexically_relative(build);
    return *name.begin() == ".." ? fs::path() : name;
  };
  const fs::path name = in_build(output);
  const fs::path folder =
      objects / (name.empty() ? fs::absolute(output).lexically_normal().relative_path() : name);
  fs::remove_all(folder);
  fs::create_directories(folder);
  const bool lists_headers = (call.Has("-MD") || call.Has("-MMD")) && call.ValueOf("-MF").empty();
  Words link{call.command()[0]};
  int number = 0;
  for (const Argument& each : call.parsed()) {
    // `$(CC) $^` often has some headers.
    if (IsOfOneStep(each) || each.role == Role::kHeader) continue;
    const bool is_object = each.role == Role::kLinkInput && each.value().ends_with(".o") &&
                           fs::is_regular_file(each.value()) && !in_build(each.value()).empty();
    if (each.role != Role::kSource && !is_object) {
      link.insert(link.end(), each.words.begin(), each.words.end());
      continue;
    }
    const fs::path object = folder / std::to_string(++number) / ObjectOf(each);
    fs::create_directory(object.parent_path());
    link.push_back(object);
    if (is_object) {
      KeepAs(each.value(), object);
      continue;
    }
    steps.push_back(CompileOf(call, each, object));
    if (lists_headers) {
      steps.back().Add({"-MF", fs::path(output).replace_extension(".d"), "-MQ", output});
    }
  }
  steps.emplace_back(link).Add({"-o", output});
  return steps;
}

}  // namespace optbench
