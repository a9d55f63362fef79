// A scanner for nested lists of numbers, names and strings. A dozen totals are live through short
// inner loops that use none of them, which rewards splitting live ranges.

#include "kernel.h"

namespace kernels {
namespace {

constexpr int kTokens = 2500;
constexpr int kLongestToken = 40;

enum Total {
  kNumbers,
  kSum,
  kLargest,
  kNames,
  kNameHash,
  kStrings,
  kStringHash,
  kEscapes,
  kLists,
  kDepth,
  kDeepest,
  kLines,
  kTotals
};

char text[kTokens * kLongestToken + 1];
// Tallied while the text is written, so the truth needs no second parser.
uint64_t expected[kTotals];
uint64_t found[kTotals];

uint64_t Max(uint64_t a, uint64_t b) { return a > b ? a : b; }
uint64_t Hash(uint64_t hash, char letter) { return hash * 131 + letter; }

char* WriteNumber(char* out, Random& random) {
  const int number = random.Below(1000000);
  for (int unit = 100000; unit > 0; unit /= 10) {
    if (number >= unit || unit == 1) *out++ = '0' + number / unit % 10;
  }
  ++expected[kNumbers];
  expected[kSum] += number;
  expected[kLargest] = Max(expected[kLargest], number);
  return out;
}

char* WriteName(char* out, Random& random) {
  for (int left = random.Below(20); left >= 0; --left) {
    *out = 'a' + random.Below(26);
    expected[kNameHash] = Hash(expected[kNameHash], *out++);
  }
  ++expected[kNames];
  return out;
}

char* WriteString(char* out, Random& random) {
  *out++ = '"';
  for (int left = random.Below(18); left > 0; --left) {
    const char letter = "ab1 []\"\\"[random.Below(8)];
    if (letter == '"' || letter == '\\') {
      *out++ = '\\';
      ++expected[kEscapes];
    }
    *out++ = letter;
    expected[kStringHash] = Hash(expected[kStringHash], letter);
  }
  *out++ = '"';
  ++expected[kStrings];
  return out;
}

void Prepare() {
  Random random;
  for (uint64_t& total : expected) total = 0;
  char* out = text;
  for (int token = 0; token < kTokens; ++token) {
    const int kind = random.Below(8);
    if (kind < 3) {
      out = WriteNumber(out, random);
    } else if (kind < 5) {
      out = WriteName(out, random);
    } else if (kind == 5) {
      out = WriteString(out, random);
    } else if (kind == 6 && expected[kDepth] > 0) {
      *out++ = ']';
      --expected[kDepth];
    } else {
      *out++ = '[';
      ++expected[kLists];
      expected[kDeepest] = Max(expected[kDeepest], ++expected[kDepth]);
    }
    const bool ends_line = random.Below(10) == 0;
    *out++ = ends_line ? '\n' : ' ';
    expected[kLines] += ends_line;
  }
  *out = '\0';
}

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return c >= 'a' && c <= 'z'; }

void Run() {
  uint64_t totals[kTotals] = {};
  for (const char* in = text; *in != '\0';) {
    if (IsDigit(*in)) {
      uint64_t number = 0;
      while (IsDigit(*in)) number = number * 10 + (*in++ - '0');
      ++totals[kNumbers];
      totals[kSum] += number;
      totals[kLargest] = Max(totals[kLargest], number);
    } else if (IsLetter(*in)) {
      while (IsLetter(*in)) totals[kNameHash] = Hash(totals[kNameHash], *in++);
      ++totals[kNames];
    } else if (*in == '"') {
      for (++in; *in != '"'; ++in) {
        if (*in == '\\') ++in, ++totals[kEscapes];
        totals[kStringHash] = Hash(totals[kStringHash], *in);
      }
      ++in, ++totals[kStrings];
    } else if (*in == '[') {
      ++in, ++totals[kLists];
      totals[kDeepest] = Max(totals[kDeepest], ++totals[kDepth]);
    } else if (*in == ']') {
      ++in, --totals[kDepth];
    } else {
      totals[kLines] += *in++ == '\n';
    }
  }
  for (int i = 0; i < kTotals; ++i) found[i] = totals[i];
}

const char* Check() {
  for (int i = 0; i < kTotals; ++i) {
    if (found[i] != expected[i]) return "a total differs from what was written";
  }
  return nullptr;
}

}  // namespace

const Kernel kParser = {"parser", Prepare, Run, Check};

#ifdef OPTBENCH_KERNEL
OPTBENCH_EXPORT_KERNEL {
  const size_t length = __builtin_strlen(text) + 1;
  optbench_input(text, length);
  optbench_output(found, sizeof found);
  optbench_elements(kTokens);
  optbench_bytes(length + sizeof found);
}
#endif

}  // namespace kernels
