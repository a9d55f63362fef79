// With -DMORE, work moves into libraries, and an inlined function does more.
#include <optbench.h>
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>
#include <sstream>

#ifdef MORE
constexpr int kMore = 1;
#else
constexpr int kMore = 0;
#endif

#define APART extern "C" __attribute__((noinline))

static volatile int sink;
static int numbers[500];
static char buffer[1 << 16];
static char* volatile cleared = buffer;

APART int odd(int depth);

APART int even(int depth) {
  void* volatile memory = calloc(1, 100 + 60'000 * kMore);
  free(memory);
  return depth ? 3 * odd(depth - 1) + sink : 1;
}

APART int odd(int depth) { return depth ? 5 * even(depth - 1) + even(depth / 4) : 0; }

APART void clear(size_t size) { memset(cleared, sink, size); }

APART int compare(const void* a, const void* b) {
  return *static_cast<const int*>(a) - *static_cast<const int*>(b);
}

APART void sort() {
  for (int i = 0; i < 500; ++i) numbers[i] = i * 7919 % 500;
  qsort(numbers, 100 + 400 * kMore, sizeof(int), compare);
  sink = 0;
}

APART void print() {
  std::ostringstream text;
  for (int i = 0; i < 1 + 100 * kMore; ++i) text << 0.5 * i;
}

static inline void stir() {
#pragma clang loop unroll(disable)
  for (int i = 0; i < 1000 + 500 * kMore; ++i) sink = i;
}

APART void* elsewhere(void*) __asm__("<b>elsewhere</b>");

APART void* elsewhere(void*) {
  stir();
  return nullptr;
}

int main() {
  optbench_begin("all");
  sink = even(12);
  clear(100 + 50'000 * kMore + sink % 2);
  sort();
  print();
  pthread_t thread{};
  pthread_create(&thread, nullptr, elsewhere, nullptr);
  pthread_join(thread, nullptr);
  if (fork() == 0) _exit(elsewhere(nullptr) != nullptr);
  wait(nullptr);
  optbench_end();
}
