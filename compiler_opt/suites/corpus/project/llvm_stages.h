#pragma once

namespace corpus {

// Gives LLVM the variant's options and then the command line's. False if it refuses one.
bool StartLlvm(int argc, char** argv);

}  // namespace corpus
