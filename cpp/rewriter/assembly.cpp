#include "rewriter/assembly.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>
#include <unordered_map>
#include <utility>

#include "rewriter/statements.h"

namespace optbench {
namespace {

using std::string_view;
constexpr size_t npos = string_view::npos;

bool IsOneOf(string_view word, std::initializer_list<string_view> words) {
  return std::ranges::any_of(words, [&](string_view each) { return each == word; });
}

bool IsBlank(char c) { return c == ' ' || c == '\t' || c == '\r'; }

string_view Trim(string_view text) {
  while (!text.empty() && IsBlank(text.front())) text.remove_prefix(1);
  while (!text.empty() && IsBlank(text.back())) text.remove_suffix(1);
  return text;
}

bool IsNameCharacter(unsigned char c) {
  const bool is_letter = (c | 0x20) >= 'a' && (c | 0x20) <= 'z';  // isalnum() is a call.
  return is_letter || (c >= '0' && c <= '9') || c == '_' || c == '.' || c == '$' || c >= 0x80;
}

// The length of the name or quoted string that `text` starts with.
size_t WordLength(string_view text) {
  size_t size = 0;
  if (!text.starts_with('"')) {
    while (size < text.size() && IsNameCharacter(text[size])) ++size;
    return size;
  }
  for (size = 1; size < text.size() && text[size] != '"'; ++size) size += text[size] == '\\';
  return std::min(size + 1, text.size());
}

size_t CommentStart(string_view line, string_view mark) {
  size_t at = 0;
  while (at < line.size() && (line[at] != mark[0] || !line.substr(at).starts_with(mark)))
    at += line[at] == '"' ? WordLength(line.substr(at)) : 1;
  return at;
}

class Reader {
 public:
  Reader(Dialect dialect, bool by_clang, size_t lines) : x86_(dialect == Dialect::kX86) {
    assembly_.dialect = dialect;
    assembly_.by_clang = assembly_.is_plain = by_clang;
    assembly_.lines.reserve(lines);
  }

  void Read(string_view text) {
    const size_t split = CommentStart(text, x86_ ? "#" : "//");
    const string_view statement = Trim(text.substr(0, split));
    const string_view comment = Trim(text.substr(split));
    if (IsOneOf(comment, {"#APP", "#NO_APP"})) inline_asm_ = comment == "#APP";
    // 32-bit Arm has operands such as #1, and has to assemble before it is refused.
    const bool doubtful = comment.starts_with('#') && !comment.starts_with("# ");
    if (!statement.empty()) ReadStatement(statement, doubtful ? Trim(text) : statement);
    // An instruction's second comment is on a line of its own.
    if (statement.empty() || assembly_.lines.back().kind == Line::kInstruction)
      ReadComment(comment);
  }

  void ReadGnu(string_view statement) {
    if (statement.starts_with('#')) return Read(statement);
    ReadStatement(Trim(statement), Trim(statement));
  }

  Assembly Finish() { return std::move(assembly_); }

 private:
  struct Section {
    bool code = true, grouped = false, debug_info = false;
  };

  void ReadStatement(string_view statement, string_view text) {
    Line line;
    line.text = text;
    line.dialect = assembly_.dialect;
    line.inline_asm = inline_asm_;
    line.intel_syntax = intel_syntax_;
    line.frame_follows_sp = frame_follows_sp_;
    const string_view head = FirstWord(statement);
    const string_view rest = Trim(statement.substr(head.size()));
    if (rest == ":") {
      line.kind = Line::kLabel;
      line.symbol = head;
      if (section_.grouped && weak_.contains(head)) assembly_.inline_functions.insert(head);
    } else if (rest.starts_with('=')) {
      ReadAlias(head, Trim(rest.substr(1)));
    } else if (head.starts_with('.')) {
      line.kind = ReadDirective(head, rest);
      line.incidental = (!section_.code && line.kind == Line::kData) ||
                        IsOneOf(head, {".loc", ".file"}) || head.starts_with(".cfi_");
    } else {
      line.kind = Line::kInstruction;
      x86_ ? ReadX86Operands(head, rest, line) : ReadAArch64Operands(head, rest, line);
    }
    if (!section_.code) line.kind = Line::kOther;
    if (line.kind == Line::kLabel && !IsLocalLabel(head) && !weak_.contains(head)) {
      assembly_.own_code.insert(head);
    }
    if (line.kind == Line::kInstruction) last_instruction_ = assembly_.lines.size();
    assembly_.lines.push_back(line);
  }

  void ReadComment(string_view comment) {
    if (last_instruction_ == npos) return;
    Line& line = assembly_.lines[last_instruction_];
    line.tail_call |= comment.ends_with("TAILCALL");
    if (comment.find("-byte ") == npos && comment.find("-size ") == npos) return;
    line.spill |= comment.ends_with(" Spill");
    line.reload |= comment.ends_with(" Reload");
  }

  void ReadX86Operands(string_view mnemonic, string_view operands, Line& line) {
    const string_view first = FirstWord(operands);
    const string_view after = operands.substr(first.size());
    if (after.empty() || after == "@PLT") line.symbol = first;
    if (line.symbol.empty() || !mnemonic.starts_with('j')) NoteReferences(operands);
    if (const size_t got = operands.find("@GOTPCREL"); got != npos) {
      const string_view before = operands.substr(0, got);
      line.got_symbol = before.substr(before.find_last_of("* ") + 1);
    }
  }

  void ReadAArch64Operands(string_view mnemonic, string_view operands, Line& line) {
    const bool branch = IsOneOf(mnemonic, {"b", "bl", "tbz", "tbnz"}) ||
                        mnemonic.starts_with("cb") || mnemonic.starts_with("b.") ||
                        mnemonic.starts_with("bc.");
    const string_view last = Trim(operands.substr(operands.rfind(',') + 1));
    if (branch && FirstWord(last) == last && last != ".") line.symbol = last;
    if (line.symbol.empty()) NoteReferences(operands);
  }

  Line::Kind ReadDirective(string_view name, string_view arguments) {
    if (IsOneOf(name, {".byte",  ".short", ".long",    ".quad",    ".ascii",  ".asciz",  ".zero",
                       ".fill",  ".space", ".uleb128", ".sleb128", ".nops",   ".base64", ".hword",
                       ".word",  ".xword", ".inst",    ".value",   ".string", ".int",    ".2byte",
                       ".4byte", ".8byte", ".octa",    ".skip",    ".incbin"})) {
      if (!section_.debug_info) NoteReferences(arguments);
      return Line::kData;
    }
    if (IsOneOf(name, {".rept", ".irp", ".irpc"})) {  // With all that they repeat.
      NoteReferences(arguments);
      return Line::kData;
    }
    if (name.starts_with(".p2align") || name.starts_with(".balign") ||
        IsOneOf(name, {".align", ".org"})) {
      return Line::kAlignment;
    }
    if (name.starts_with(".cfi_")) ReadUnwindRule(name, arguments);
    if (name.starts_with(".code")) assembly_.is_plain = false;
    ReadSectionChange(name, arguments);
    if (name.ends_with("_syntax")) intel_syntax_ = name == ".intel_syntax";
    const string_view symbol = FirstWord(arguments);
    if (name == ".weak") weak_.insert(symbol);
    if (name == ".type" && arguments.ends_with("@function")) assembly_.functions.insert(symbol);
    if (name == ".type" && arguments.ends_with("@gnu_indirect_function")) ifuncs_.insert(symbol);
    if (name == ".set" && symbol.size() < arguments.size()) {
      ReadAlias(symbol, Trim(arguments.substr(symbol.size() + 1)));
    }
    return Line::kOther;
  }

  void ReadAlias(string_view name, string_view value) {
    if (ifuncs_.contains(name)) assembly_.resolvers.insert(value);
    if (!section_.debug_info) NoteReferences(value);
  }

  void ReadSectionChange(string_view name, string_view arguments) {
    if (name == ".pushsection") pushed_.emplace_back(section_, previous_);
    if (IsOneOf(name, {".text", ".data", ".bss"})) EnterSection(name);
    if (IsOneOf(name, {".section", ".pushsection"})) EnterSection(arguments);
    if (name == ".previous") std::swap(section_, previous_);
    if (name == ".popsection" && !pushed_.empty()) {
      std::tie(section_, previous_) = pushed_.back();
      pushed_.pop_back();
    }
  }

  void EnterSection(string_view arguments) {
    const size_t comma = std::min(arguments.find(','), arguments.size());
    const string_view name = Trim(arguments.substr(0, comma));
    const string_view flags =
        FirstWord(Trim(arguments.substr(std::min(comma + 1, arguments.size()))));
    const Section described{flags.empty() ? name.starts_with(".text") : flags.find('x') != npos,
                            flags.find('G') != npos, name.starts_with(".debug_")};
    // GCC gives the flags only the first time.
    const Section& first = sections_.try_emplace(name, described).first->second;
    previous_ = std::exchange(section_, flags.empty() ? first : described);
  }

  void ReadUnwindRule(string_view name, string_view arguments) {
    if (name == ".cfi_startproc") frame_follows_sp_ = true;
    if (name == ".cfi_endproc") frame_follows_sp_ = false;
    if (IsOneOf(name, {".cfi_def_cfa", ".cfi_def_cfa_register"})) {
      frame_follows_sp_ = IsOneOf(arguments.substr(0, arguments.find(',')),
                                  {"%rsp", "rsp", "sp", "wsp", x86_ ? "7" : "31"});
    }
    // DW_CFA_def_cfa_expression: there is no offset to adjust.
    if (name == ".cfi_escape" && IsOneOf(FirstWord(arguments), {"0x0f", "0xf"}))
      frame_follows_sp_ = false;
    if (name == ".cfi_remember_state") remembered_.push_back(frame_follows_sp_);
    if (name == ".cfi_restore_state" && !remembered_.empty()) {
      frame_follows_sp_ = remembered_.back();
      remembered_.pop_back();
    }
  }

  // Other labels start a block whether or not this file names them.
  void NoteReferences(string_view text) {
    for (size_t at = 0; (at = text.find(".L", at)) != npos; at += 2) {
      assembly_.address_taken.insert(FirstWord(text.substr(at)));
    }
  }

  bool x86_;
  Assembly assembly_;
  std::unordered_set<string_view> ifuncs_, weak_;
  std::vector<bool> remembered_;
  size_t last_instruction_ = npos;
  Section section_, previous_;
  std::vector<std::pair<Section, Section>> pushed_;
  std::unordered_map<string_view, Section> sections_;
  bool inline_asm_ = false, intel_syntax_ = false, frame_follows_sp_ = false;
};

}  // namespace

string_view FirstWord(string_view text) { return text.substr(0, WordLength(text)); }

Statement StatementOf(const Line& instruction) {
  Statement statement{FirstWord(instruction.text), {}};
  string_view rest = instruction.text.substr(statement.mnemonic.size());
  for (size_t at = 0, depth = 0; !rest.empty(); ++at) {
    if (at < rest.size() && (rest[at] != ',' || depth)) {
      depth += (rest[at] == '(' || rest[at] == '[') - (rest[at] == ')' || rest[at] == ']');
      continue;
    }
    statement.operands.push_back(Trim(rest.substr(0, at)));
    rest.remove_prefix(std::min(std::exchange(at, -1) + 1, rest.size()));
  }
  if (instruction.dialect == Dialect::kX86 && !instruction.intel_syntax) {
    std::ranges::reverse(statement.operands);
  }
  return statement;
}

std::vector<string_view> WordsOf(string_view text) {
  std::vector<string_view> words;
  while (!text.empty()) {
    if (!FirstWord(text).empty()) words.push_back(FirstWord(text));
    text.remove_prefix(std::max<size_t>(WordLength(text), 1));
  }
  return words;
}

Assembly ReadAssembly(string_view text) {
  // Clang's first remark on any code, and the way that it is made a comment.
  const size_t remark =
      std::min(text.find(" -- Begin function "), text.find(" Start of file scope inline assembly"));
  const bool aarch64 = remark != npos && text.substr(0, remark).ends_with("//");
  const bool by_clang = remark != npos;
  Reader reader(aarch64 ? Dialect::kAArch64 : Dialect::kX86, by_clang,
                std::count(text.begin(), text.end(), '\n'));
  if (!by_clang) {
    for (const string_view statement : GnuStatements(text)) reader.ReadGnu(statement);
    return reader.Finish();
  }
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    reader.Read(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return reader.Finish();
}

}  // namespace optbench
