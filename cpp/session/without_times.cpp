#include "session/without_times.h"

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <set>
#include <vector>

#include "binary/table_format.h"

namespace optbench {
namespace {

using WordSet = std::set<std::string, std::less<>>;

constexpr size_t kMostTimes = 1000;

const WordSet kUnits = {
    "s",           "ms",           "us",          "µs",           "μs",         "ns",
    "sec",         "secs",         "second",      "seconds",      "msec",       "usec",
    "millisecond", "milliseconds", "microsecond", "microseconds", "nanosecond", "nanoseconds",
    "nsec",        "fps",          "mips",        "mflops",       "gflops"};
const WordSet kLabels = {"time", "elapsed", "took", "duration", "runtime", "timestamp"};
const WordSet kCalendar = {"Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct",
                           "Nov", "Dec", "Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"};

bool IsDigit(char c) { return c >= '0' && c <= '9'; }
bool IsLetter(char c) { return ((c | 32) >= 'a' && (c | 32) <= 'z') || c == '/' || (c & 128); }

// This and Number give the one that the text starts with, which may be empty.
std::string_view Word(std::string_view text) {
  if (text.empty() || !IsLetter(text[0])) return {};
  return {text.begin(),
          std::ranges::find_if(text, [](char c) { return !IsLetter(c) && !IsDigit(c); })};
}

bool IsThreeDigits(std::string_view text) {
  return std::ranges::find_if_not(text, IsDigit) - text.begin() == 3;
}

std::string_view Number(std::string_view text) {
  size_t end = 0;
  for (size_t at = 0; at < text.size() && at <= end + 2; ++at) {  // As in 1.5e-3.
    if (IsDigit(text[at])) {
      end = at + 1;
    } else if (end && text[at] == ',' && IsThreeDigits(text.substr(at + 1))) {
      continue;
    } else if (!end || std::string_view(".:-/+eT").find(text[at]) == text.npos) {
      break;
    }
  }
  return text.substr(0, end);
}

std::string Lower(std::string_view word) {
  std::string lower(word);
  for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c | 32) : c;
  return lower;
}

bool IsUnit(const std::string& word) {
  const size_t slash = word.find('/');  // As in MB/s and ns/op.
  return kUnits.contains(word.substr(0, slash)) || kUnits.contains(word.substr(slash + 1));
}

// As in 12:30:59, 02:05.3 and 2027-01-31.
bool IsDate(std::string_view number) {
  const auto count = [&](char c) { return std::ranges::count(number, c); };
  return number.size() >= 7 &&
         (count(':') == 2 || (count(':') && count('.')) || count('-') == 2 || count('/') == 2);
}

std::string WithoutTimes(std::string_view text, std::vector<std::string>& times) {
  std::string kept;
  const auto drop_padding = [&] { kept.erase(kept.find_last_not_of(' ') + 1); };
  // A date is one time with its time of day, or it would look steady within a run.
  size_t date_end = kept.npos;
  const auto take = [&](std::string_view time, bool of_a_date) {
    const bool goes_on =
        date_end != kept.npos && kept.find_first_not_of(" ,", date_end) == kept.npos;
    (goes_on && of_a_date ? times.back() : times.emplace_back()) += time;
    date_end = of_a_date ? kept.size() : kept.npos;
  };
  for (bool is_announced = false; !text.empty() && times.size() <= kMostTimes;) {
    if (const std::string_view number = Number(text); !number.empty()) {
      text.remove_prefix(number.size());
      const size_t gap = std::min(text.find_first_not_of(' '), text.size());
      const std::string unit = Lower(Word(text.substr(gap)));
      if (IsUnit(unit)) text.remove_prefix(gap + unit.size());
      if (IsUnit(unit) || is_announced || IsDate(number)) {
        drop_padding();
        take(std::string(number) + (IsUnit(unit) ? unit : ""), !IsUnit(unit));
        text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
      } else {
        kept += number;
      }
      is_announced = false;
    } else if (const std::string_view word = Word(text); !word.empty()) {
      const std::string lower = Lower(word);
      const bool of_a_date = kCalendar.contains(word);
      is_announced |= of_a_date || kLabels.contains(lower) || (lower.size() > 1 && IsUnit(lower));
      if (of_a_date) take(word, true);
      kept += of_a_date ? "" : word;
      text.remove_prefix(word.size());
    } else {
      is_announced &= text[0] != '\n' && text[0] != ',' && text[0] != ';';
      kept += text[0];
      text.remove_prefix(1);
    }
  }
  return kept;
}

std::string Hex(uint64_t value) {
  char digits[17];
  std::snprintf(digits, sizeof digits, "%016" PRIx64, value);
  return digits;
}

}  // namespace

std::string DigestWithoutTimes(std::string_view text) {
  if (text.find('\0') != text.npos) return {};  // It is no text.
  std::vector<std::string> times;
  const std::string rest = WithoutTimes(text, times);
  if (times.empty() || times.size() > kMostTimes) return {};
  // Only someone who has the rest can confirm a guess at a number.
  const uint64_t salt = table::NameHash(rest, table::NameHash("salt"));
  std::string digest = Hex(table::NameHash(rest)) + ':';
  for (const std::string& time : times)
    digest += Hex(table::NameHash(time, salt)).substr(0, 8) + ',';
  digest.pop_back();
  return digest;
}

}  // namespace optbench
