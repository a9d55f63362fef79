#include "launcher/bitstream.h"

#include <algorithm>
#include <map>

#include "base/system.h"

namespace optbench {
namespace {

class Bitstream {
 public:
  Bitstream(std::string_view bytes, const std::function<bool(uint64_t)>& enters,
            const std::function<void(BitRecord&)>& visit)
      : bytes_(bytes), enters_(enters), visit_(visit) {}

  void Read() {
    Require(Fixed(32) == 0xdec04342);
    while (at_ < 8 * bytes_.size()) {
      Require(Fixed(2) == kEnterBlock);
      ReadBlock();
    }
  }

 private:
  enum Id : uint64_t { kEndBlock, kEnterBlock, kDefine, kUnabbreviated, kFirstAbbreviation };
  enum Encoding : uint64_t { kLiteral, kFixed, kVariable, kArray, kChar6, kBlob };
  static constexpr uint64_t kBlockInfo = 0, kSetBlock = 1;

  struct Field {
    uint64_t encoding, value;
  };
  using Abbreviation = std::vector<Field>;

  static void Require(bool condition) {
    if (!condition) throw Error("this is not bitcode");
  }

  uint64_t Fixed(uint64_t width) {
    Require(width <= 32 && at_ + width <= 8 * bytes_.size());
    uint64_t bits = 0;
    bytes_.copy(reinterpret_cast<char*>(&bits), sizeof bits, at_ / 8);
    bits >>= at_ % 8;
    at_ += width;
    return bits & ((1ULL << width) - 1);
  }

  uint64_t Variable(uint64_t width) {
    if (width == 0) return 0;
    const uint64_t more = 1ULL << (width - 1);
    for (uint64_t value = 0, shift = 0;; shift += width - 1) {
      Require(shift < 64);
      const uint64_t chunk = Fixed(width);
      value |= (chunk & ~more) << shift;
      if (!(chunk & more)) return value;
    }
  }

  void Align() { at_ = (at_ + 31) / 32 * 32; }

  uint64_t Scalar(const Field& field) {
    constexpr char kCharacters[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._";
    if (field.encoding == kLiteral) return field.value;
    if (field.encoding == kChar6) return static_cast<uint8_t>(kCharacters[Fixed(6)]);
    return field.encoding == kFixed ? Fixed(field.value) : Variable(field.value);
  }

  Abbreviation ReadAbbreviation() {
    Abbreviation fields(Variable(5));
    for (Field& field : fields) {
      const uint64_t encoding = Fixed(1) ? kLiteral : Fixed(3);
      field = {encoding, encoding <= kVariable ? Variable(encoding == kLiteral ? 8 : 5) : 0};
    }
    return fields;
  }

  void ReadRecord(const Abbreviation& fields) {
    record_.operands.clear();
    record_.blob = {};
    record_.code = Scalar(fields.at(0));
    for (size_t i = 1; i < fields.size(); ++i) {
      if (fields[i].encoding == kArray) {
        const Field& element = fields.at(++i);
        for (uint64_t left = Variable(6); left; --left) record_.operands.push_back(Scalar(element));
      } else if (fields[i].encoding == kBlob) {
        const uint64_t size = Variable(6);
        Align();
        record_.blob = bytes_.substr(at_ / 8, size);
        at_ += 8 * size;
        Align();
      } else {
        record_.operands.push_back(Scalar(fields[i]));
      }
    }
  }

  void ReadBlock() {
    static const Abbreviation kPlain = {{kVariable, 6}, {kArray, 0}, {kVariable, 6}};
    const uint64_t block = Variable(8), width = Variable(4);
    Align();
    const uint64_t size = 32 * Fixed(32), end = at_ + size;
    if (block == kBlockInfo || enters_(block)) {
      std::vector<Abbreviation> own = shared_[block];
      uint64_t described = 0;
      for (uint64_t id = 0; (id = Fixed(width)) != kEndBlock;) {
        if (id == kEnterBlock) {
          ReadBlock();
        } else if (id == kDefine) {
          (block == kBlockInfo ? shared_[described] : own).push_back(ReadAbbreviation());
        } else {
          ReadRecord(id == kUnabbreviated ? kPlain : own.at(id - kFirstAbbreviation));
          record_.block = block;
          if (block != kBlockInfo) visit_(record_);
          if (block == kBlockInfo && record_.code == kSetBlock) described = record_.operands.at(0);
        }
      }
    }
    at_ = end;
  }

  std::string_view bytes_;
  const std::function<bool(uint64_t)>& enters_;
  const std::function<void(BitRecord&)>& visit_;
  uint64_t at_ = 0;                                       // In bits.
  std::map<uint64_t, std::vector<Abbreviation>> shared_;  // By the blocks that have them.
  BitRecord record_;
};

}  // namespace

void ReadBitstream(std::string_view bytes, const std::function<bool(uint64_t block)>& enters,
                   const std::function<void(BitRecord&)>& visit) {
  Bitstream(bytes, enters, visit).Read();
}

}  // namespace optbench
