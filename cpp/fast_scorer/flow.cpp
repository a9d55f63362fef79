#include "fast_scorer/flow.h"

#include <algorithm>
#include <map>

namespace optbench {
namespace {

constexpr int kRounds = 20;
constexpr double kLeastInflow = 1e-30;  // So that shares can always be worked out.

// Calls `visit` with a block and those that follow it unconditionally, and gives the last.
template <typename Visit>
int Follow(const Graph& graph, int block, Visit visit) {
  visit(block);
  for (size_t steps = 0; graph[block].next != kNone && steps < graph.size(); ++steps) {
    visit(block = graph[block].next);
  }
  return block;
}

int EndOf(const Graph& graph, int block) {
  return Follow(graph, block, [](int) {});
}

class Walk {
 public:
  Walk(const Graph& before, const Graph& after) : before_(before), after_(after) {}

  void Start(const Source& source) {
    const int first = source.at_start ? source.after : after_[source.after].next;
    moves_.push_back({kNone, PlaceOf(source.before, source.after), first, kNone, source.count});
  }

  // A loop still runs if the source that leads to it was not found again.
  void StartAtMissedBranches(const std::vector<Outcomes>& outcomes) {
    for (int block = 0; block < static_cast<int>(after_.size()); ++block) {
      const int origin = after_[block].origin;
      if (origin == kNone || outcomes[origin] == Outcomes{}) continue;
      const auto known = numbers_.lower_bound({origin, 0});
      if (known != numbers_.end() && known->first.first == origin) continue;
      PlaceOf(origin, block);
      Explore(outcomes);
    }
  }

  void Explore(const std::vector<Outcomes>& outcomes) {
    while (explored_ < static_cast<int>(places_.size())) {
      const int from = explored_++;
      const Place place = places_[from];
      const Node &old = before_[place.before], &now = after_[place.after];
      for (const int side : {0, 1}) {
        const double count = outcomes[place.before][side];
        if (count == 0) continue;
        if (IsGone(place)) {
          moves_.push_back({from, PlaceOf(old.to[side], place.after), kNone, kNone, count});
          continue;
        }
        const int way = side ^ old.condition ^ now.condition;
        moves_.push_back({from, PlaceOf(old.to[side], now.to[way]), now.to[way], way, count});
      }
    }
  }

  // The copies of a branch share its executions by how much flows into each.
  void Share() {
    for (int round = 0; round < kRounds; ++round) {
      std::vector<double> inflow(places_.size()), total(before_.size());
      for (const Move& move : moves_) inflow[move.to] += CountOf(move);
      for (size_t i = 0; i < places_.size(); ++i) {
        total[places_[i].before] += inflow[i] = std::max(inflow[i], kLeastInflow);
      }
      for (size_t i = 0; i < places_.size(); ++i) {
        places_[i].share = inflow[i] / total[places_[i].before];
      }
    }
  }

  std::vector<Flow> Flows() const {
    std::vector<Flow> flows(after_.size());
    for (const Move& move : moves_) {
      const double count = CountOf(move);
      if (move.way != kNone) flows[places_[move.from].after].outcomes[move.way] += count;
      if (move.first != kNone) {
        Follow(after_, move.first, [&](int block) { flows[block].entered += count; });
      }
    }
    return flows;
  }

 private:
  // The program is at the end of these two blocks at once.
  struct Place {
    int before, after;
    double share = 1;
  };
  struct Move {
    int from, to;  // Places.
    int first;     // The first block of `after_` that it enters.
    int way;       // Which way the finished code's branch goes.
    double count;
  };

  int PlaceOf(int before, int after) {
    const Place place{EndOf(before_, before), EndOf(after_, after)};
    const auto [at, is_new] = numbers_.try_emplace({place.before, place.after}, places_.size());
    if (is_new) places_.push_back(place);
    return at->second;
  }

  // A branch goes when both of its sides have become the same code.
  bool IsGone(const Place& place) const {
    const Node &old = before_[place.before], &now = after_[place.after];
    if (now.condition == kNone || (now.condition ^ old.condition) > 1) return true;
    return now.origin != place.before && EndOf(before_, old.to[0]) == now.origin &&
           EndOf(before_, old.to[1]) == now.origin;
  }

  double CountOf(const Move& move) const {
    return move.count * (move.from == kNone ? 1 : places_[move.from].share);
  }

  const Graph &before_, &after_;
  std::vector<Place> places_;
  std::map<std::pair<int, int>, int> numbers_;
  std::vector<Move> moves_;
  int explored_ = 0;  // The places that have their moves.
};

}  // namespace

std::vector<Flow> Carry(const Graph& before, const std::vector<Outcomes>& outcomes,
                        const std::vector<Source>& sources, const Graph& after) {
  Walk walk(before, after);
  for (const Source& source : sources) walk.Start(source);
  walk.Explore(outcomes);
  walk.StartAtMissedBranches(outcomes);
  walk.Share();
  return walk.Flows();
}

}  // namespace optbench
