#include "runtime/lanes.h"

#include <fcntl.h>
#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include <climits>
#include <cstring>

#include "binary/table_format.h"
#include "runtime/callgrind.h"
#include "runtime/channel.h"

namespace optbench::runtime {
namespace {

using protocol::Kind;
using protocol::Message;

constexpr int kMaxLanes = 4096, kMaxModules = 1024;
// Lanes lie 4 to 20 TB from the modules, where Linux puts nothing unasked.
constexpr intptr_t kFirstDistance = 1L << 42, kLaneSpacing = 1L << 32;

struct Module {
  uintptr_t start, end;  // Whole pages.
  uintptr_t bias;
  uint64_t name;  // A hash of the loader's.
  bool loaded;
  char path[sizeof(Message::path)];
};

pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
Module modules[kMaxModules];
int module_count = 0;
uint32_t lane_ids[kMaxLanes + 1];  // 0 where the slot is free. The last is for kParkedLane.
bool any_base_works = true;
intptr_t direction = 1;
pthread_key_t thread_end;
thread_local int own_slot = -1;
thread_local intptr_t own_base = 0;
unsigned long long scanned_at = 0;  // The loader's count of loads and unloads.

intptr_t BaseOf(int slot) { return direction * (kFirstDistance + slot * kLaneSpacing); }

void SetBase([[maybe_unused]] intptr_t base) {
#ifdef __x86_64__
  constexpr int kArchSetGs = 0x1001;
  if (any_base_works) {
    asm volatile("wrgsbase %0" : : "r"(base) : "memory");
  } else if (syscall(SYS_arch_prctl, kArchSetGs, base) != 0) {
    Fail("cannot set the %gs base", errno);
  }
#elif defined(__aarch64__)
  static_cast<volatile intptr_t*>(__builtin_thread_pointer())[1] = base;
#endif
}

void Map(int slot, const Module& module) {
  const uintptr_t size = module.end - module.start;
  Message extent{.kind = Kind::kExtent,
                 .lane = lane_ids[slot],
                 .address = module.start - module.bias,
                 .offset = control->next_offset.fetch_add(size),
                 .size = size};
  if (extent.offset + size > protocol::kMemorySize) Fail("too many threads to count");
  void* address = reinterpret_cast<void*>(module.start + BaseOf(slot));
  if (mmap(address, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED_NOREPLACE,
           OpenMemory().get(), static_cast<off_t>(extent.offset)) != address) {
    Fail(
        "no room for the block counters (instrumented shared libraries need a position-"
        "independent executable, Linux 5.9 and a CPU with FSGSBASE; sanitizers are not supported)",
        errno);
  }
  std::memcpy(extent.path, module.path, sizeof module.path);
  Tell(extent);
}

void Unmap(int slot, const Module& module) {
  munmap(reinterpret_cast<void*>(module.start + BaseOf(slot)), module.end - module.start);
}

void FreeSlot(int slot) {
  for (int i = 0; i < module_count; ++i) Unmap(slot, modules[i]);
  lane_ids[slot] = 0;
}

void TakeSlot() {
  for (own_slot = 0; own_slot < kMaxLanes && lane_ids[own_slot];) ++own_slot;
  if (own_slot == kMaxLanes) Fail("more than 4096 threads at once");
  own_base = BaseOf(own_slot);
  lane_ids[own_slot] = ++control->lane_count;
  for (int i = 0; i < module_count; ++i) Map(own_slot, modules[i]);
}

// Puts itself off to the last round of key destructors, so that the program's own ones count.
void EndLane(void* round) {
  const auto number = reinterpret_cast<uintptr_t>(round);
  if (number < PTHREAD_DESTRUCTOR_ITERATIONS) {
    pthread_setspecific(thread_end, reinterpret_cast<void*>(number + 1));
    return;
  }
  Park();
  const Lock lock(mutex);
  Tell({.kind = Kind::kLaneEnded, .lane = CurrentLane()});
  FreeSlot(own_slot);
  own_slot = -1;
  own_base = 0;
}

void BeforeFork() {
  ++control->expected_forks;
  pthread_mutex_lock(&mutex);
}

void AfterFork() { pthread_mutex_unlock(&mutex); }

// The lanes that a child inherits are its parent's, and only the forking thread lives on.
void RestartInChild() {
  Park();
  for (int slot = 0; slot < kMaxLanes; ++slot) {
    if (lane_ids[slot]) FreeSlot(slot);
  }
  TakeSlot();
  Unpark();
  AfterFork();
}

// From the file's section table, which every linker and linker script keeps.
void FindCounters(Module& module) {
  const Fd file(open(module.path, O_RDONLY | O_CLOEXEC));
  const auto read_at = [&](uint64_t offset, auto& into) {
    return pread(file.get(), &into, sizeof into, static_cast<off_t>(offset)) == sizeof into;
  };
  ElfW(Ehdr) header;
  ElfW(Shdr) names, section;
  if (!read_at(0, header) || !read_at(header.e_shoff + header.e_shstrndx * sizeof names, names))
    return;
  for (int i = 0; i < header.e_shnum && read_at(header.e_shoff + i * sizeof section, section);
       ++i) {
    char name[sizeof table::kCounterSection];
    if (!(section.sh_flags & SHF_WRITE) || !read_at(names.sh_offset + section.sh_name, name) ||
        std::memcmp(name, table::kCounterSection, sizeof name) != 0) {
      continue;
    }
    const uintptr_t start = module.bias + section.sh_addr, page = getpagesize();
    module.start = start & -page;
    module.end = (start + section.sh_size + page - 1) & -page;
  }
}

int NoteModule(dl_phdr_info* object, size_t, void*) {
  const uint64_t name = table::NameHash(object->dlpi_name);
  for (Module& known : std::span(modules, module_count)) {
    // A library can take the place of one that was unloaded.
    if (known.bias == object->dlpi_addr && known.name == name) {
      known.loaded = true;
      return 0;
    }
  }
  Module module{0, 0, object->dlpi_addr, name, true, {}};
  ModulePath(object->dlpi_name, module.path);
  FindCounters(module);
  if (module.start == module.end) return 0;
  if (module_count == kMaxModules) Fail("more than 1024 instrumented modules");
  modules[module_count++] = module;
  return 0;
}

int HasLoadedAny(dl_phdr_info* object, size_t, void*) {
  const unsigned long long now = object->dlpi_adds + object->dlpi_subs;
  return std::exchange(scanned_at, now) != now ? 1 : -1;
}

void ForEachLane(void (*action)(int, const Module&), const Module& module) {
  for (int slot = 0; slot <= kMaxLanes; ++slot) {
    if (lane_ids[slot]) action(slot, module);
  }
}

// New modules come last, so the ones whose place they take are unmapped first.
void Rescan() {
  const int known = module_count;
  for (Module& module : std::span(modules, known)) module.loaded = false;
  dl_iterate_phdr(NoteModule, nullptr);
  int kept = 0;
  for (int i = 0; i < module_count; ++i) {
    if (!modules[i].loaded) ForEachLane(Unmap, modules[i]);
    if (i >= known) ForEachLane(Map, modules[i]);
    if (modules[i].loaded) modules[kept++] = modules[i];
  }
  module_count = kept;
}

}  // namespace

void StartLanes() {
#ifdef __x86_64__
  constexpr unsigned long kFsGsBase = 2;
  any_base_works = getauxval(AT_HWCAP2) & kFsGsBase;
#endif
  // Libraries lie at the top of the address space, so their lanes must go down. Only wrgsbase
  // takes a negative base, and an executable that is not position-independent has no room below.
  if (any_base_works && getauxval(AT_PHDR) > kFirstDistance + kMaxLanes * kLaneSpacing)
    direction = -1;
  pthread_key_create(&thread_end, EndLane);
  pthread_atfork(BeforeFork, AfterFork, RestartInChild);
  lane_ids[kMaxLanes] = kParkedLane;
  TakeSlot();
  UpdateModules();
  Park();
}

void UpdateModules() {
  const Lock lock(mutex);
  if (dl_iterate_phdr(HasLoadedAny, nullptr) > 0) Rescan();
}

void AddLane() {
  Park();
  {
    const Lock lock(mutex);
    TakeSlot();
  }
  pthread_setspecific(thread_end, reinterpret_cast<void*>(1));
  Unpark();
}

void Park() {
  if (control->count_blocks) SetBase(BaseOf(kMaxLanes));
  callgrind::Collect(false);
}

void Unpark() {
  if (own_base) SetBase(own_base);
  callgrind::Collect(true);
}

uint32_t CurrentLane() { return own_slot < 0 ? 0 : lane_ids[own_slot]; }

}  // namespace optbench::runtime
