// More values live around the loop than a CPU has registers.
#define EACH(f) \
  f(0) f(1) f(2) f(3) f(4) f(5) f(6) f(7) f(8) f(9) f(10) f(11) f(12) f(13) f(14) f(15)
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define LOAD(i) unsigned long a##i = data[i], b##i = data[16 + i];
#define STEP(i) a##i += b##i ^ data[i];
#define FOLD(i) sum = sum * 3 + (a##i ^ b##i);

static volatile unsigned long data[32];

__attribute__((noinline)) unsigned long mix(int rounds) {
  unsigned long sum = 0;
  EACH(LOAD)
  while (rounds--) {
    EACH(STEP)
  }
  EACH(FOLD)
  return sum;
}

int main(int count, char** words) {
  (void)words;
  return mix(100 * count) != 0;
}
