// How a pack stores SPIR-V, in about a third of its size.
//
// An unrolled kernel repeats its instructions with slowly growing ids. So each word is stored as
// its difference from the last word that stood in the same place: zigzagged, in groups of 7 bits
// from the lowest, with the top bit of a byte set if more follow.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <vector>

namespace vkpack::format {

/// A word's place is the opcode of its instruction and its position there. An instruction's first
/// word counts as position 0 of the instruction before it.
class WordPlaces {
public:
  uint32_t last() const { return words[place]; }

  void advance(uint32_t word) {
    words[place] = word;
    if (position == 0) {
      opcode = word & 0xFFFF;
      length = word >> 16;
    }
    position = position + 1 < length ? position + 1 : 0;
    place = (size_t{opcode} * 8 + position) % words.size();
  }

private:
  std::array<uint32_t, 4096> words{};
  size_t place = 0;
  /// The module's header passes for the five operands of an instruction.
  uint32_t opcode = 0, position = 1, length = 6;
};

inline std::vector<uint8_t> encodeKernel(std::span<const uint32_t> spirv) {
  std::vector<uint8_t> code;
  WordPlaces places;
  for (const uint32_t word : spirv) {
    const uint32_t difference = word - places.last();
    uint32_t rest = difference << 1 ^ (0 - (difference >> 31));
    for (; rest >= 0x80; rest >>= 7)
      code.push_back(static_cast<uint8_t>(rest | 0x80));
    code.push_back(static_cast<uint8_t>(rest));
    places.advance(word);
  }
  return code;
}

/// Any bytes give some words, and no more words than there are bytes.
inline std::vector<uint32_t> decodeKernel(std::span<const uint8_t> code) {
  std::vector<uint32_t> spirv;
  WordPlaces places;
  uint32_t value = 0, shift = 0;
  for (const uint8_t byte : code) {
    value |= (byte & 0x7FU) << shift;
    shift += 7;
    if (byte >= 0x80 && shift < 32)
      continue;
    places.advance(spirv.emplace_back(places.last() + (value >> 1 ^ (0 - (value & 1)))));
    value = shift = 0;
  }
  return spirv;
}

} // namespace vkpack::format
