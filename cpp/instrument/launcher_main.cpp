// optbench-launcher SETTINGS.json COMPILER ARGUMENTS...
//
// Wraps every compile and link of a build: adds the variant's flags, connects a served advisor,
// and for the exact engine compiles to assembly, adds counters and assembles.
#include <filesystem>
#include <fstream>
#include <iostream>
#include <nlohmann/json.hpp>

#include "instrument/compiler_call.h"
#include "instrument/rewriter.h"
#include "process/system.h"

namespace optbench {

// Written by compiler_opt/toolchain/launcher.py.
struct Settings {
  Words c_flags, cxx_flags, link_flags;
  Words harness_flags;    // All that a harness library gets of the variant's flags.
  Words harness_markers;  // A source beside a file of one of these names is part of a harness.
  bool instrument = false;
  bool served = false;
  std::string path;  // Of the settings themselves.
};
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Settings, c_flags, cxx_flags, link_flags, harness_flags,
                                   harness_markers, instrument, served, path)

namespace {

namespace fs = std::filesystem;

class ScratchFile {
 public:
  explicit ScratchFile(std::string path) : path_(std::move(path)) {}
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() { unlink(path_.c_str()); }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

void WriteFile(const std::string& path, const std::string& text) {
  std::ofstream file(path, std::ios::binary);
  if (!(file << text << std::flush)) throw Error("cannot write " + path + ": " + Reason(errno));
}

bool IsHarness(const Invocation& call, const Settings& settings) {
  const fs::path folder = fs::path(call.source()).parent_path();
  return std::any_of(settings.harness_markers.begin(), settings.harness_markers.end(),
                     [&](const std::string& marker) { return fs::exists(folder / marker); });
}

void Assemble(const Invocation& call, const std::string& text, const std::string& object) {
  const ScratchFile source(call.output() + ".optbench-new.s");
  WriteFile(source.path(), text);
  Words command{call.command()[0], "-c", "-x", "assembler", source.path(), "-o", object, "-w"};
  for (const std::string& word : call.arguments()) {
    if (word.starts_with("--target=") || word.starts_with("-Wa,") || word == "-m32") {
      command.push_back(word);
    }
  }
  if (call.Has("-target")) command.push_back("--target=" + call.ValueOf("-target"));
  Call(command);
}

void Generate(const Invocation& call, const std::string& output, const Settings& settings) {
  settings.served ? CallAdvised(call, output) : Call(call.command());
}

void CompileWithCounters(const Invocation& call, const Settings& settings) {
  const std::string object = call.output();
  const ScratchFile plain(object + ".optbench.s"), marked(object + ".optbench.o");
  Invocation to_assembly = call;
  to_assembly.Add(
      {"-S", "-fverbose-asm", "-fintegrated-as", "-Qunused-arguments", "-o", plain.path()});
  if (call.Has("-MD") || call.Has("-MMD")) {  // Their defaults would follow the new output name.
    if (!call.Has("-MT") && !call.Has("-MQ")) to_assembly.Add({"-MQ", object});
    if (!call.Has("-MF")) to_assembly.Add({"-MF", fs::path(object).replace_extension(".d")});
  }
  Generate(to_assembly, object, settings);

  const std::string text = ReadFile(plain.path());
  const Assembly assembly = ReadAssembly(text);
  Assemble(call, WithMarkers(assembly), marked.path());
  std::vector<Function> functions;
  try {
    functions = FindBlocks(assembly, ElfFile(marked.path()));
  } catch (const Error& error) {
    throw Error("the exact engine cannot count " + call.source() + ": " + error.what());
  }
  Assemble(call, WithCounters(assembly, std::move(functions)), object);
}

// Makes the build tool compile again when `file` changes.
void AddDependency(const Invocation& call, const std::string& file) {
  const std::string list = call.ValueOf("-MF");
  if (file.empty() || !fs::exists(list)) return;
  std::string escaped = " ";
  for (const char c : file) {
    if (c == ' ' || c == '#') escaped += '\\';
    escaped += c == '$' ? "$$" : std::string{c};
  }
  std::string text = ReadFile(list);
  size_t end = text.find('\n');  // Of the first rule, which may be continued over many lines.
  while (end != std::string::npos && end > 0 && text[end - 1] == '\\')
    end = text.find('\n', end + 1);
  WriteFile(list, text.insert(std::min(end, text.size()), escaped));
}

void Compile(Invocation call, const Settings& settings) {
  if (IsHarness(call, settings)) {
    call.Add(settings.harness_flags);
    call.Add({"-fno-lto"});  // Inlined into a benchmark, its functions could not mark a region.
    return Call(call.command());
  }
  const bool is_c = call.Has("-x") ? call.ValueOf("-x") == "c" || call.ValueOf("-x") == "c-header"
                                   : call.source().ends_with(".c");
  call.Add(is_c ? settings.c_flags : settings.cxx_flags);
  if (!call.makes_object()) {
    Call(call.command());
  } else if (call.uses_lto()) {
    if (settings.instrument) {
      throw Error("the exact engine cannot count " + call.source() +
                  ": it is compiled for LTO. Add -fno-lto to the variants' flags, or use perf");
    }
    Call(call.command());  // Registers are allocated at the link.
  } else if (settings.instrument) {
    CompileWithCounters(call, settings);
  } else {
    Generate(call, call.output(), settings);
  }
  AddDependency(call, call.SuffixOf("-fprofile-instr-use="));
  AddDependency(call, settings.path);
}

// lld compiles bitcode even without -flto, and would do so without the variant's options.
bool LinksBitcode(const Invocation& call) {
  return std::any_of(call.arguments().begin(), call.arguments().end(), [](const std::string& word) {
    char magic[4] = {};
    return word.ends_with(".o") && std::ifstream(word).read(magic, sizeof magic) &&
           std::string_view(magic, sizeof magic) == "BC\xc0\xde";
  });
}

void Link(Invocation call, const Settings& settings) {
  if (!call.source().empty()) {
    throw Error("cannot compile and link " + call.source() + " in one command. Use -c first");
  }
  Invocation with_flags = call;
  with_flags.Add(settings.link_flags);
  with_flags.Add({"-Qunused-arguments"});
  if (!with_flags.uses_lto() && !LinksBitcode(call)) return Call(with_flags.command());
  call.Add(ForLinker(settings.link_flags));
  call.Add({"-Qunused-arguments", "-fuse-ld=lld"});
  Generate(call, call.output(), settings);
}

}  // namespace
}  // namespace optbench

int main(int argc, char** argv) {
  using namespace optbench;
  try {
    if (argc < 3) throw Error("usage: optbench-launcher SETTINGS.json COMPILER ARGUMENTS...");
    const auto settings = nlohmann::json::parse(ReadFile(argv[1])).get<Settings>();
    const Invocation call({argv + 2, argv + argc});
    call.links() ? Link(call, settings) : Compile(call, settings);
    return 0;
  } catch (const CompilerFailed&) {
    return 1;
  } catch (const std::exception& error) {
    std::cerr << "optbench: error: " << error.what() << "\n";
    return 1;
  }
}
