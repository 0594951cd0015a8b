#include "compiler/Codegen/LaneMemory.h"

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
{1} lanes_{0}({0} x, uvec4 from) {{
  return {1}(subgroupShuffle(x, from.x), subgroupShuffle(x, from.y), subgroupShuffle(x, from.z),
             subgroupShuffle(x, from.w));
}
)";

} // namespace

LaneMemory::LaneMemory(CodeWriter &writer, const Formula &formula)
    : Memory(writer), formula(formula),
      lane(writer.variable("lane", "int(gl_SubgroupInvocationID)", {0, kLaneCount - 1})),
      varyingSymbols{lane.asAtom()->name} {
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
  return expr.anyLeaf([&](const Atom &leaf) { return varyingSymbols.contains(leaf.name); });
}

bool LaneMemory::varies(const Guard &guard) const {
  return llvm::any_of(guard.getBounds(), [&](const Expr &bound) { return varies(bound); });
}

std::string LaneMemory::declarations() const {
  std::string addresses;
  for (auto [parameter, isWritten] : llvm::enumerate(formula.writesParameter))
    if (!isWritten)
      addresses += text(" uint64_t in{0};", parameter);
  if (readsZeros)
    addresses += " uint64_t zeros;";
  if (!addresses.empty())
    addresses = text("layout(push_constant) uniform Addresses {{{0} };\n", addresses);
  return addresses + Memory::declarations() + "\nbool isOdd, hasBit1, hasBit2;\n" +
         text(kPointerTypes, "float", "vec4") + text(kPointerTypes, "int", "ivec4");
}

std::pair<std::string, int64_t> LaneMemory::pointTo(const Storage &storage, const Expr &wordOffset,
                                                    const Guard &guard) {
  const Expr offset = wordOffset + storage.byteOffset / 4;
  int64_t immediate = std::max<int64_t>(offset.constantPart(), 0);
  if (!guard.isAlwaysTrue())
    immediate %= kZeroPageWords;
  const Expr base = offset - immediate;
  std::string pointer = text("in{0}", storage.parameter);
  if (base != 0)
    pointer = writer.defineHoisted(
        "uint64_t", text("{0} + int64_t({1}) * 4", pointer, writer.integer(base)), base);
  if (guard.isAlwaysTrue())
    return {pointer, immediate};

  readsZeros = true;
  llvm::SmallVector<Expr> inputs(guard.getBounds().begin(), guard.getBounds().end());
  inputs.push_back(base);
  const std::string choice = text("mix(zeros, {0}, {1})", pointer, writer.condition(guard));
  return {writer.defineHoisted("uint64_t", choice, inputs), immediate};
}

Code LaneMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  const llvm::StringRef type = wordType(storage);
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
  const Expr offset = isSafe ? wordOffset : clamp(wordOffset, 0, storage.byteCount / 4 - 1);
  return {writer.define(type, text("Words_{0}(in{1}).at[{2}]", type, storage.parameter,
                                   writer.integer(offset + storage.byteOffset / 4))),
          site.guard.isAlwaysTrue()};
}

size_t LaneMemory::storeWords(llvm::ArrayRef<Store> stores) {
  const Storage &storage = *stores[0].storage;
  const auto binding = static_cast<int>(
      llvm::count(llvm::ArrayRef(formula.writesParameter).take_front(storage.parameter), true));
  auto isRow = [&](const Store &store) {
    return store.storage == &storage && store.site == stores[0].site && !varies(store.site.all()) &&
           !varies(store.offset - lane);
  };
  const llvm::ArrayRef<Store> rows = stores.take_while(isRow);
  if (rows.empty()) {
    storeOneWord(stores[0], binding);
    return 1;
  }

  for (const Store &row : rows) {
    llvm::SmallVector<std::string> halves;
    for (const char *from : {"0, 1, 2, 3", "4, 5, 6, 7"})
      halves.push_back(
          writer.define(wordType(storage, true),
                        text("lanes_{0}({1}, uvec4({2}))", wordType(storage), row.value, from)));
    const Expr start = row.offset - lane + storage.byteOffset / 4;
    const bool isAligned = mod(start, 4) == 0;
    const std::string name = array(storage, binding, true, isAligned);
    Guard isFirstLane = row.site.guard;
    isFirstLane.requireNonNegative(lane * -1);
    writer.onlyIf(isFirstLane, [&] {
      for (int64_t word = 0; word < kLaneCount; word += isAligned ? 4 : 1)
        writer.statement(text("{0}[{1}] = {2}{3};", name,
                              writer.integer(isAligned ? floorDiv(start + word, 4) : start + word),
                              halves[word / 4], isAligned ? "" : text(".{0}", "xyzw"[word % 4])));
    });
  }
  return rows.size();
}

} // namespace vkmlc::codegen
