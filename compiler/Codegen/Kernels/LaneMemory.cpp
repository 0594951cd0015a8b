#include "compiler/Codegen/Kernels/LaneMemory.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {
namespace {

constexpr const char *kPointerTypes = R"(
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Words_{0} {{ {0} at[]; };
layout(buffer_reference, buffer_reference_align = 4) readonly buffer Row_{0} {{ {1} low, high; };
{0} row_{0}(uint64_t address) {{
  {1} low = Row_{0}(address).low, high = Row_{0}(address).high;
  return mix(mix(mix(low.x, low.y, isOdd), mix(low.z, low.w, isOdd), hasBit1),
             mix(mix(high.x, high.y, isOdd), mix(high.z, high.w, isOdd), hasBit1), hasBit2);
}
)";

constexpr const char *kLaneFunctions = R"(
bool isOdd, hasBit1, hasBit2;
uint64_t pairFrom(uint x, uint lane) {
  return packUint2x32(uvec2(subgroupShuffle(x, lane), subgroupShuffle(x, lane + 1)));
}
u64vec4 allLanes(uint x) {
  return u64vec4(pairFrom(x, 0), pairFrom(x, 2), pairFrom(x, 4), pairFrom(x, 6));
}
u64vec2 halvesOfAllLanes(uint x) {
  u64vec4 pairs = allLanes(x);
  pairs = (pairs | pairs >> 16) & 0xfffffffful;
  return pairs.xz | pairs.yw << 32;
}
)";

} // namespace

LaneMemory::LaneMemory(CodeWriter &writer, const Target &target, const Formula &formula)
    : Memory(writer, target), formula(formula),
      lane(writer.variable("lane", "int(gl_SubgroupInvocationID)", {0, kLaneCount - 1})),
      varyingSymbols{lane.asAtom()->name} {
  // Naming each lane here also keeps those constants out of loops, which would hide their values.
  const std::string &id = lane.asAtom()->name;
  writer.statement(text("isOdd = {0} == 1 || {0} == 3 || {0} == 5 || {0} == 7;", id));
  writer.statement(text("hasBit1 = {0} == 2 || {0} == 3 || {0} == 6 || {0} == 7;", id));
  writer.statement(text("hasBit2 = {0} >= 4;", id));
}

void LaneMemory::noteDerived(const Expr &symbol, const Index &index) {
  if (symbol.asAtom() && llvm::any_of(index, [&](const Expr &expr) { return varies(expr); }))
    varyingSymbols.insert(symbol.asAtom()->name);
}

bool LaneMemory::varies(const Expr &expr) const {
  return expr.anyLeaf(
      [&](const Atom &leaf) { return !leaf.isSize() && varyingSymbols.contains(leaf.name); });
}

bool LaneMemory::varies(const Guard &guard) const {
  return llvm::any_of(guard.getBounds(), [&](const Expr &bound) { return varies(bound); });
}

std::vector<std::string> LaneMemory::addresses() const {
  std::vector<std::string> names;
  for (const int parameter : llvm::seq<int>(int(formula.writesParameter.size())))
    if (isReachedByAddress(formula, parameter, ScheduleFamily::Cpu))
      names.push_back(text("in{0}", parameter));
  if (readsZeros)
    names.emplace_back("zeros");
  return names;
}

std::string LaneMemory::declarations() const {
  std::string all = Memory::declarations() + kLaneFunctions;
  for (const llvm::StringRef type : wordTypes)
    all += text(kPointerTypes, type, type == "float" ? "vec4" : "ivec4");
  return all;
}

std::string LaneMemory::addressOf(const std::string &parameter) {
  // Read outside any loop, or lavapipe would carry it round the loop in a vector.
  return writer.defineHoisted("uint64_t", parameter, {});
}

std::pair<std::string, int64_t> LaneMemory::pointTo(const Storage &storage, const Expr &wordOffset,
                                                    const Guard &guard) {
  const Expr offset = wordOffset + firstWord(storage);
  const int64_t constant = offset.constantPart();
  const int64_t immediate =
      guard.isAlwaysTrue() && constant >= 0 ? constant : llvm::mod(constant, kZeroPageWords);
  const Expr base = offset - constant;
  std::string pointer = addressOf(text("in{0}", storage.parameter));
  if (base != 0)
    pointer = writer.defineHoisted(
        "uint64_t", text("{0} + int64_t({1}) * 4", pointer, writer.integer(base)), base);
  if (constant != immediate)
    pointer = writer.defineHoisted("uint64_t",
                                   text("{0} + {1}l", pointer, 4 * (constant - immediate)), base);
  if (guard.isAlwaysTrue())
    return {pointer, immediate};

  readsZeros = true;
  const std::string zeros = addressOf("zeros");
  llvm::SmallVector<Expr> inputs(guard.getBounds().begin(), guard.getBounds().end());
  inputs.push_back(base);
  const std::string choice = text("mix({0}, {1}, {2})", zeros, pointer, writer.condition(guard));
  return {writer.defineHoisted("uint64_t", choice, inputs), immediate};
}

Code LaneMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  const llvm::StringRef type = wordType(storage);
  wordTypes.insert(type);
  // A row of narrow elements is a few words, which all lanes load and choose from.
  for (const int64_t perWord : {2, 4}) {
    const Expr first = wordOffset - floorDiv(lane, perWord);
    if (varies(first) || varies(site.guard) || !(site.liveLanes.isAlwaysTrue() || storage.hasSlack))
      continue;
    auto word = [&](int64_t i) { return loadWord(storage, first + i, site).name; };
    auto choose = [&](const std::string &a, const std::string &b, const char *bit) {
      return writer.define(type, text("mix({0}, {1}, {2})", a, b, bit));
    };
    auto pairFrom = [&](int64_t i) {
      const std::string low = word(i);
      return choose(low, word(i + 1), perWord == 4 ? "hasBit2" : "hasBit1");
    };
    const std::string low = pairFrom(0);
    return {perWord == 4 ? low : choose(low, pairFrom(2), "hasBit2"), true};
  }
  const bool isScalar = !varies(wordOffset);
  const bool isRow =
      !varies(wordOffset - lane) && (site.liveLanes.isAlwaysTrue() || storage.hasSlack);
  if (!varies(site.guard) && (isScalar || isRow)) {
    const auto [pointer, immediate] =
        pointTo(storage, isScalar ? wordOffset : wordOffset - lane, site.guard);
    return {writer.define(type, isScalar
                                    ? text("Words_{0}({1}).at[{2}]", type, pointer, immediate)
                                    : text("row_{0}({1} + {2}ul)", type, pointer, 4 * immediate)),
            true};
  }

  const Guard guard = site.all();
  const bool isSafe = guard.isAlwaysTrue() || isAlwaysInside(storage, wordOffset);
  const Expr offset =
      isSafe ? wordOffset : maximum(minimum(wordOffset, floorDiv(storage.byteCount, 4) - 1), 0);
  return {writer.define(type, text("Words_{0}({1}).at[{2}]", type,
                                   addressOf(text("in{0}", storage.parameter)),
                                   writer.integer(offset + firstWord(storage)))),
          site.guard.isAlwaysTrue()};
}

int LaneMemory::bindingOf(const Storage &storage) const {
  return static_cast<int>(llvm::count_if(llvm::seq(storage.parameter), [&](int parameter) {
    return !isReachedByAddress(formula, parameter, ScheduleFamily::Cpu);
  }));
}

void LaneMemory::storeHalf(const Store &store) {
  const Expr start = store.offset - lane + firstWord(*store.storage) * 2;
  if (varies(store.site.all()) || varies(start) || mod(start, kLaneCount) != 0)
    return Memory::storeHalf(store);
  const std::string bits = packHalves(store.value, "0.0");
  writer.statement(text("{0}[{1}] = halvesOfAllLanes(uint({2}));",
                        array(*store.storage, "u64vec2", Use::Write),
                        writer.integer(floorDiv(start, kLaneCount)), bits));
}

size_t LaneMemory::storeWords(llvm::ArrayRef<Store> stores) {
  const Store &store = stores[0];
  const Storage &storage = *store.storage;
  if (varies(store.site.all()) || varies(store.offset - lane)) {
    storeOneWord(store);
    return 1;
  }
  // No branch picks an owner or a lane, since lavapipe checks bounds only inside branches. Those
  // that repeat a store write the same bits.
  const Expr start = store.offset - lane + firstWord(storage);
  const int64_t width = mod(start, kLaneCount) == 0 ? kLaneCount : mod(start, 2) == 0 ? 2 : 1;
  const llvm::StringRef type = width == 1 ? "uint" : width == 2 ? "uint64_t" : "u64vec4";
  const std::string name = array(storage, type, Use::Write);
  const std::string bits = writer.define(
      "uint",
      text("{0}({1})", wordType(storage) == "float" ? "floatBitsToUint" : "uint", store.value));
  for (int64_t first = 0; first < kLaneCount; first += width) {
    const std::string value = width == 1   ? text("subgroupShuffle({0}, {1})", bits, first)
                              : width == 2 ? text("pairFrom({0}, {1})", bits, first)
                                           : text("allLanes({0})", bits);
    writer.statement(
        text("{0}[{1}] = {2};", name, writer.integer(floorDiv(start + first, width)), value));
  }
  return 1;
}

} // namespace vkmlc::codegen
