// Generates some of a module's functions again, and puts them into its earlier assembly. That
// gives the object that generating all of them would.
#pragma once

#include "instrument/invocation.h"
#include "instrument/ir_text.h"

namespace optbench {

// Thrown if a function cannot be generated apart from the others.
struct NeedsWholeModule {};

// Whether this assembly is worth keeping for a Patch.
bool CanPatch(std::string_view assembly);

// A function with its constants and tables.
struct Piece {
  std::string_view name, text;
  // The directive that clang left out, as it was in that section already.
  std::string_view section;
};

struct Pieces {
  std::string_view header;
  std::vector<Piece> functions;
  Piece data;
};

class Patch {
 public:
  // It points into both. `earlier` is clang's verbose assembly of `ir`, or of the IR that
  // OnlyExecuted() made that from.
  Patch(std::string_view ir, std::string_view earlier);

  // Those with a body of their own.
  Words Functions() const;
  // At most `jobs` modules of IR, which share the `stale` functions and the newly skipped ones.
  Words Parts(const Words& stale, size_t jobs);
  // From the assembly of each part.
  std::string Apply(const Words& parts) const;

 private:
  std::string Part(const Names& functions) const;

  std::vector<Item> items_;
  Pieces earlier_;
  Names pinned_;  // Functions whose labels are data.
  std::vector<Names> shares_;
};

}  // namespace optbench
