#include "session/block_counts.h"

#include <algorithm>
#include <csignal>
#include <numeric>

#include "base/system.h"
#include "runtime/lanes.h"

namespace optbench {
namespace {

constexpr uint64_t kPointer = table::NameHash(kThroughPointer), kRep = table::NameHash("(rep)");

bool IsBoundary(uint64_t name) {
  return name == table::NameHash("_ZN9benchmark5State16StartKeepRunningEv") ||
         name == table::NameHash("_ZN9benchmark5State17FinishKeepRunningEv") ||
         name == table::NameHash("_ZN9benchmark5State11PauseTimingEv") ||
         name == table::NameHash("_ZN9benchmark5State12ResumeTimingEv");
}

// It has 48 bits, which any reader of JSON keeps whole, and is 0 only for no numbers.
uint64_t HashOf(const std::vector<uint64_t>& numbers) {
  const std::string_view bytes(reinterpret_cast<const char*>(numbers.data()), 8 * numbers.size());
  const uint64_t hash = table::NameHash(bytes);
  return numbers.empty() ? 0 : std::max<uint64_t>((hash ^ hash << 32) >> 16, 1);
}

}  // namespace

uint64_t Executions::CallsHash(int64_t iterations) const {
  std::vector<uint64_t> numbers;
  for (const auto& [name, count] : calls) {
    const uint64_t shared = std::gcd(count, static_cast<uint64_t>(iterations));
    numbers.insert(numbers.end(), {name, count / shared, iterations / shared});
  }
  return HashOf(numbers);
}

uint64_t Executions::CalleesHash() const {
  std::vector<uint64_t> names;
  names.reserve(calls.size());
  for (const auto& [name, count] : calls) names.push_back(name);
  return HashOf(names);
}

void BlockCounts::AddExtent(const protocol::Message& extent) {
  BlockTable& table = tables_.try_emplace(extent.path, extent.path).first->second;
  auto& extents = extent.lane == runtime::kParkedLane ? parked_ : extents_;
  extents[extent.offset] = {&table, extent.address, extent.size, extent.lane, extent.pid, {}};
}

void BlockCounts::KeepAll(uint32_t waiting) { Sweep(waiting, true, true); }

void BlockCounts::DropAll(uint32_t waiting) { Sweep(waiting, false, false); }

void BlockCounts::DropOthers(uint32_t waiting) { Sweep(waiting, true, false); }

void BlockCounts::KeepOwn(uint32_t waiting) {
  for (auto& [offset, extent] : extents_) {
    if (extent.lane == waiting) Read(offset, extent, true, true);
  }
}

void BlockCounts::KeepFromNow(uint32_t waiting) {
  for (auto& [offset, extent] : extents_) {
    if (extent.lane == waiting) Read(offset, extent, false, true);
  }
  kept_lanes_.insert(waiting);
}

void BlockCounts::Forget(uint64_t first_offset) {
  for (auto it = extents_.lower_bound(first_offset); it != extents_.end();
       it = extents_.erase(it)) {
    Read(it->first, it->second, false, true);
  }
}

Executions BlockCounts::Take(uint64_t marks) {
  const auto leaves = [&](uint64_t callee) {
    return callee && std::none_of(tables_.begin(), tables_.end(),
                                  [&](const auto& table) { return table.second.Exports(callee); });
  };
  Executions all;
  for (const auto& [table, counts] : std::exchange(kept_, {})) {
    std::vector<uint64_t>& profile = all.profile[table->path()];
    for (const auto& [id, count] : counts) {
      const LinkedBlock& block = table->BlockOf(id);
      for (size_t c = 0; c < all.total.size(); ++c) all.total[c] += count * block.weights[c];
      all.longest_block = std::max<uint64_t>(all.longest_block, block.weights[0]);
      const bool external = leaves(block.callee);
      if (external) all.external_calls += count;
      if (block.way_out && !IsBoundary(block.way_out)) all.calls[block.way_out] += count;
      if (block.reps) all.calls[kRep] += count * block.reps;
      // The taken side of a conditional tail call has no instructions.
      if (block.weights[0] || external) profile.insert(profile.end(), {id, count});
    }
  }
  std::erase_if(all.calls, [&](const auto& each) { return !leaves(each.first); });
  // A mark is a call through a pointer from getauxval(), but it may be in code without counters.
  const auto has_marks = [](const auto& table) { return table.second.Calls("getauxval"); };
  if (marks && std::ranges::any_of(tables_, has_marks)) {
    all.calls[kPointer] -= marks;
    if (all.calls[kPointer] == 0) all.calls.erase(kPointer);
  }
  return all;
}

Chance BlockCounts::TakeChance() {
  for (auto& [offset, extent] : parked_) Read(offset, extent, false, true);
  return std::exchange(chance_, Chance::kNone);
}

void BlockCounts::Sweep(uint32_t waiting, bool keep_own, bool keep_others) {
  for (auto it = extents_.begin(); it != extents_.end();) {
    auto& [offset, extent] = *it;
    const bool own = extent.lane == waiting;
    const bool ended = ended_lanes_.contains(extent.lane) || kill(extent.pid, 0) != 0;
    const bool keep = (own ? keep_own : keep_others) || kept_lanes_.contains(extent.lane);
    Read(offset, extent, keep, own || ended);
    it = ended ? extents_.erase(it) : std::next(it);
  }
  ended_lanes_.clear();
}

// Visits only the pages that were touched, however many blocks the module has.
void BlockCounts::Read(uint64_t offset, Extent& extent, bool keep, bool still) {
  static const Page kZeros{};
  const auto end = static_cast<off_t>(offset + extent.size);
  for (auto at = static_cast<off_t>(offset);
       (at = lseek(memory_.get(), at, SEEK_DATA)) >= 0 && at < end; at += kPage) {
    Page page;
    Checked(pread(memory_.get(), page.data(), kPage, at), "reading block counters");
    const auto found = extent.seen.find(at);
    const Page& before = found == extent.seen.end() ? kZeros : found->second;
    for (size_t i = 0; i < page.size(); ++i) {
      const uint64_t executions = page[i] - before[i];
      if (!executions) continue;
      const uint64_t id = (extent.address + (at - offset)) / 8 + i;
      chance_ = std::max(chance_, extent.table->BlockOf(id).chance);
      if (keep) kept_[extent.table][id] += executions;
    }
    if (!still) extent.seen[at] = page;
  }
  if (!still) return;
  Checked(fallocate(memory_.get(), FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
                    static_cast<off_t>(offset), static_cast<off_t>(extent.size)),
          "clearing block counters");
  extent.seen.clear();
}

}  // namespace optbench
