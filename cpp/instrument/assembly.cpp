#include "instrument/assembly.h"

#include <algorithm>
#include <cctype>
#include <initializer_list>

namespace optbench {
namespace {

using std::string_view;
constexpr size_t npos = string_view::npos;

bool IsOneOf(string_view word, std::initializer_list<string_view> words) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

string_view Trim(string_view text) {
  const size_t first = text.find_first_not_of(" \t\r");
  if (first == npos) return {};
  return text.substr(first, text.find_last_not_of(" \t\r") - first + 1);
}

bool IsNameCharacter(unsigned char c) {
  return std::isalnum(c) || c == '_' || c == '.' || c == '$' || c >= 0x80;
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

string_view FirstWord(string_view text) { return text.substr(0, WordLength(text)); }

size_t CommentStart(string_view line) {
  size_t at = 0;
  while (at < line.size() && line[at] != '#')
    at += line[at] == '"' ? WordLength(line.substr(at)) : 1;
  return at;
}

class Reader {
 public:
  void Read(string_view text) {
    const size_t split = CommentStart(text);
    const string_view statement = Trim(text.substr(0, split));
    const string_view comment = Trim(text.substr(split));
    if (IsOneOf(comment, {"#APP", "#NO_APP"})) inline_asm_ = comment == "#APP";

    Line line;
    line.text = text;
    line.inline_asm = inline_asm_;
    line.intel_syntax = intel_syntax_;
    line.frame_follows_rsp = frame_follows_rsp_;
    const string_view head = FirstWord(statement);
    const string_view rest = Trim(statement.substr(head.size()));
    if (rest == ":") {
      line.kind = Line::kLabel;
      line.symbol = head;
    } else if (rest.starts_with('=')) {
      ReadAlias(head, Trim(rest.substr(1)));
    } else if (head.starts_with('.')) {
      line.kind = ReadDirective(head, rest);
    } else if (!statement.empty()) {
      line.kind = Line::kInstruction;
      ReadOperands(head, rest, line);
    }
    if (!in_code_) line.kind = Line::kOther;
    if (line.kind == Line::kInstruction) last_instruction_ = assembly_.lines.size();
    assembly_.lines.push_back(line);
    // An instruction's second comment is on a line of its own.
    if (line.kind == Line::kInstruction || statement.empty()) ReadComment(comment);
  }

  Assembly Finish() { return std::move(assembly_); }

 private:
  void ReadComment(string_view comment) {
    if (last_instruction_ == npos || comment.find("-byte ") == npos) return;
    Line& line = assembly_.lines[last_instruction_];
    line.spill |= comment.ends_with(" Spill");
    line.reload |= comment.ends_with(" Reload");
  }

  void ReadOperands(string_view mnemonic, string_view operands, Line& line) {
    const string_view first = FirstWord(operands);
    const string_view after = operands.substr(first.size());
    if (after.empty() || after == "@PLT") line.symbol = first;
    if (line.symbol.empty() || !mnemonic.starts_with('j')) NoteReferences(operands);
  }

  Line::Kind ReadDirective(string_view name, string_view arguments) {
    if (IsOneOf(name, {".byte", ".short", ".long", ".quad", ".ascii", ".asciz", ".zero", ".fill",
                       ".space", ".uleb128", ".sleb128", ".nops", ".base64"})) {
      if (!in_debug_info_) NoteReferences(arguments);
      return Line::kData;
    }
    if (name.starts_with(".p2align") || name.starts_with(".balign") || name == ".org") {
      return Line::kAlignment;
    }
    if (name.starts_with(".cfi_")) ReadUnwindRule(name, arguments);
    if (IsOneOf(name, {".text", ".data", ".bss"})) EnterSection(name);
    if (name == ".section") EnterSection(arguments);
    if (name.ends_with("_syntax")) intel_syntax_ = name == ".intel_syntax";
    const string_view symbol = FirstWord(arguments);
    if (name == ".type" && arguments.ends_with("@function")) assembly_.functions.insert(symbol);
    if (name == ".type" && arguments.ends_with("@gnu_indirect_function")) ifuncs_.insert(symbol);
    if (name == ".set" && symbol.size() < arguments.size()) {
      ReadAlias(symbol, Trim(arguments.substr(symbol.size() + 1)));
    }
    return Line::kOther;
  }

  void ReadAlias(string_view name, string_view value) {
    if (ifuncs_.contains(name)) assembly_.resolvers.insert(value);
    if (!in_debug_info_) NoteReferences(value);
  }

  void EnterSection(string_view arguments) {
    const size_t comma = arguments.find(",\"");
    const string_view flags = comma == npos ? "" : FirstWord(arguments.substr(comma + 1));
    in_code_ = comma == npos ? arguments.starts_with(".text") : flags.find('x') != npos;
    in_debug_info_ = arguments.starts_with(".debug_");
  }

  void ReadUnwindRule(string_view name, string_view arguments) {
    if (name == ".cfi_startproc") frame_follows_rsp_ = true;
    if (name == ".cfi_endproc") frame_follows_rsp_ = false;
    if (IsOneOf(name, {".cfi_def_cfa", ".cfi_def_cfa_register"})) {
      frame_follows_rsp_ = IsOneOf(arguments.substr(0, arguments.find(',')), {"%rsp", "rsp", "7"});
    }
    // DW_CFA_def_cfa_expression: there is no offset to adjust.
    if (name == ".cfi_escape" && arguments.starts_with("0x0f")) frame_follows_rsp_ = false;
    if (name == ".cfi_remember_state") remembered_.push_back(frame_follows_rsp_);
    if (name == ".cfi_restore_state" && !remembered_.empty()) {
      frame_follows_rsp_ = remembered_.back();
      remembered_.pop_back();
    }
  }

  // Other labels start a block whether or not this file names them.
  void NoteReferences(string_view text) {
    for (size_t at = 0; (at = text.find(".L", at)) != npos; at += 2) {
      assembly_.address_taken.insert(FirstWord(text.substr(at)));
    }
  }

  Assembly assembly_;
  std::unordered_set<string_view> ifuncs_;
  std::vector<bool> remembered_;
  size_t last_instruction_ = npos;
  bool in_code_ = true, in_debug_info_ = false, inline_asm_ = false;
  bool intel_syntax_ = false, frame_follows_rsp_ = false;
};

}  // namespace

Assembly ReadAssembly(string_view text) {
  Reader reader;
  while (!text.empty()) {
    const size_t end = std::min(text.find('\n'), text.size());
    reader.Read(text.substr(0, end));
    text.remove_prefix(std::min(end + 1, text.size()));
  }
  return reader.Finish();
}

}  // namespace optbench
