// server LLVM_OPTIONS...
//
// Takes each function in plan.json as far as register allocation, and waits there. For each request
// a fork finishes them all, asking its advisors over LLVM's own channels, and replies with counts.
// compiler_opt/tuning/fast/server.py is the other side.
#include <llvm/ADT/StringExtras.h>
#include <llvm/InitializePasses.h>
#include <llvm/PassRegistry.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/JSON.h>
#include <llvm/Support/MemoryBuffer.h>
#include <llvm/Support/TargetSelect.h>
#include <sys/resource.h>
#include <unistd.h>

#include <fstream>
#include <map>

#include "fast_scorer/pipeline.h"
#include "fast_scorer/profile.h"
#include "fast_scorer/requests.h"

namespace optbench {
namespace {

struct Planned {
  std::string snapshot;  // A file.
  uint64_t number = 0;
  std::vector<SiteCounts> cases;
};

bool fromJSON(const llvm::json::Value& value, Planned& planned, llvm::json::Path path) {
  llvm::json::ObjectMapper object(value, path);
  return object && object.map("snapshot", planned.snapshot) &&
         object.map("number", planned.number) && object.map("cases", planned.cases);
}

std::string Contents(const std::string& file) {
  const llvm::ExitOnError check(file + ": ");
  return check(llvm::errorOrToExpected(llvm::MemoryBuffer::getFile(file)))->getBuffer().str();
}

class Server {
 public:
  Server(std::vector<Planned> plan, llvm::StringRef got)
      : plan_(std::move(plan)), counts_(plan_.size()) {
    for (const llvm::StringRef symbol : llvm::split(got, '\0')) got_.insert(symbol);
  }

  // Returns only in a fork, once that has replied.
  void Serve() {
    RunFrom(0);
    std::string bytes = "=";  // A crash leaves no reply, which a plan without functions must not.
    for (const std::vector<Counts>& cases : counts_) {
      bytes.append(reinterpret_cast<const char*>(cases.data()), cases.size() * sizeof(Counts));
    }
    Send(reply_, bytes);
  }

 private:
  // A function waits by running the next from inside its pipeline, so a fork has only to return.
  // Stopping the pipeline and starting another would change what the allocator sees.
  void RunFrom(size_t index) {
    if (index == plan_.size()) {
      std::ofstream("names") << names_;
      reply_ = ForkForEachRequest("ready");
      return;
    }
    const Planned& planned = plan_[index];
    std::unique_ptr<CodeGenerator>& generator = generators_[planned.snapshot];
    if (!generator) generator = std::make_unique<CodeGenerator>(Contents(planned.snapshot));
    std::unique_ptr<Profile> profile;
    generator->Run(
        planned.number,
        [&](llvm::MachineFunction& function) {
          profile = std::make_unique<Profile>(function, planned.cases);
          names_.append(function.getName()) += '\0';
          RunFrom(index + 1);
        },
        [&](llvm::MachineFunction& function) { counts_[index] = profile->Price(function, got_); });
  }

  std::vector<Planned> plan_;
  std::map<std::string, std::unique_ptr<CodeGenerator>> generators_;
  GotSymbols got_;
  std::string names_;
  std::vector<std::vector<Counts>> counts_;
  int reply_ = kNone;
};

void StartLlvm(int argc, char** argv) {
  llvm::InitializeNativeTarget();
  llvm::InitializeNativeTargetAsmPrinter();
  llvm::PassRegistry& registry = *llvm::PassRegistry::getPassRegistry();
  llvm::initializeCore(registry);
  llvm::initializeAnalysis(registry);
  llvm::initializeTransformUtils(registry);
  llvm::initializeScalarOpts(registry);
  llvm::initializeCodeGen(registry);
  llvm::initializeTarget(registry);
  llvm::cl::ParseCommandLineOptions(argc, argv);
}

// Each function opens the channels for itself.
void AllowManyFiles() {
  rlimit files{};
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
}

}  // namespace
}  // namespace optbench

int main(int argc, char** argv) {
  using namespace optbench;
  EndWithPeer(STDIN_FILENO);
  AllowManyFiles();
  StartLlvm(argc, argv);
  const llvm::ExitOnError check("plan.json: ");
  Server server(check(llvm::json::parse<std::vector<Planned>>(Contents("plan.json"))),
                Contents("got"));
  server.Serve();
  _exit(0);  // Freeing everything would take longer than some scores.
}
