#pragma once

#include <sys/mman.h>

#include "base/system.h"

namespace optbench {

// An object at the start of a sparse memory file, which a child can map through PathOf(file()).
template <typename Object>
class Shared {
 public:
  explicit Shared(off_t size = sizeof(Object), const char* name = "shared")
      : file_(Checked(memfd_create(name, MFD_CLOEXEC), "memfd_create")) {
    Checked(ftruncate(file_.get(), size), "sizing shared memory");
    void* memory =
        mmap(nullptr, sizeof(Object), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), 0);
    if (memory == MAP_FAILED) throw Error("mmap: " + Reason(errno));
    object_ = new (memory) Object{};
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;
  ~Shared() { munmap(object_, sizeof(Object)); }

  const Fd& file() const { return file_; }
  Object& operator*() const { return *object_; }
  Object* operator->() const { return object_; }

 private:
  Fd file_;
  Object* object_;
};

}  // namespace optbench
