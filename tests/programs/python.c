// A Python for ./dev sanitize. A sanitizer must be in the executable or in LD_PRELOAD, and the
// compilers and measured programs would inherit that.
int Py_BytesMain(int count, char** words);

int main(int count, char** words) { return Py_BytesMain(count, words); }
