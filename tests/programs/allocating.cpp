// Marked regions that allocate in known ways.
#include <malloc.h>
#include <optbench.h>

#include <cstdlib>
#include <future>
#include <new>

namespace {

void Use(void* block) {
  asm volatile("" : : "r"(block) : "memory");
  std::free(block);
}

}  // namespace

int main() {
  std::promise<void> go;
  auto helper = std::async(std::launch::async, [&] {
    go.get_future().wait();
    Use(std::malloc(777));
  });
  for (int i = 0; i < 3; ++i) {
    Use(std::malloc(5));
    optbench_begin("family");
    Use(std::malloc(1));
    Use(std::calloc(2, 5));
    Use(reallocarray(std::malloc(100), 10, 100));
    Use(std::aligned_alloc(16, 10'000));
    Use(memalign(64, 100'000));
    void* block = nullptr;
    if (posix_memalign(&block, 64, 1'000'000) == 0) Use(block);
    optbench_end();
  }
  optbench_begin("new");
  ::operator delete(::operator new(3));
  ::operator delete[](::operator new[](40, std::nothrow));
  ::operator delete(::operator new(512, std::align_val_t{256}), std::align_val_t{256});
  optbench_end();
  optbench_begin("helped");
  go.set_value();
  helper.wait();
  optbench_end();
}
