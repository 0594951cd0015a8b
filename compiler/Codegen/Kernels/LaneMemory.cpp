#include "compiler/Codegen/Kernels/LaneMemory.h"

#include "compiler/Codegen/Kernels/Shuffles.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/STLExtras.h"

namespace vkmlc::codegen {
namespace {

Value pushedAddress(const std::string &name) {
  return {{Variable::Kind::PushConstant, name}, kUint64};
}
Value parameterAddress(int parameter) { return pushedAddress(text("in{0}", parameter)); }

/// lavapipe makes a loop of a shuffle at any other size, where a scatter is quicker.
Value storesRows() { return equal(global("kSubgroupSize"), unsigned(kLaneCount)); }

} // namespace

LaneMemory::LaneMemory(KernelBuilder &builder, const Target &target, const Formula &formula)
    : Memory(builder, target), formula(formula),
      firstLane(builder.variable(
          "firstLane",
          choose(lanesAreSplit(), as(kInt, global("gl_SubgroupID") * kHalfLaneCount), 0),
          {0, kHalfLaneCount})),
      lane(builder.variable(
          "lane", as(kInt, global("gl_SubgroupInvocationID")) + builder.integer(firstLane),
          {0, kLaneCount - 1})),
      varyingSymbols{lane.asAtom()->name} {
  // Naming each lane here also keeps those constants out of loops, which would hide their values.
  const Value id = as(kInt, global("gl_SubgroupInvocationID"));
  builder.assign(global("isOdd"), equal(id, 1) || equal(id, 3) || equal(id, 5) || equal(id, 7));
  builder.assign(global("hasBit1"), equal(id, 2) || equal(id, 3) || equal(id, 6) || equal(id, 7));
  builder.assign(global("hasBit2"), builder.integer(lane) >= 4);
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

Values LaneMemory::addresses() const {
  Values all;
  for (const int parameter : llvm::seq<int>(int(formula.writesParameter.size())))
    if (isReachedByAddress(formula, parameter, ScheduleFamily::Cpu))
      all.push_back(parameterAddress(parameter));
  if (readsZeros)
    all.push_back(pushedAddress("zeros"));
  return all;
}

Value LaneMemory::addressOf(const Storage &storage) {
  // Read outside any loop, or lavapipe would carry it round the loop in a vector.
  return builder.hoist(parameterAddress(storage.parameter));
}

std::pair<Value, int64_t> LaneMemory::pointTo(const Storage &storage, const Expr &wordOffset,
                                              const Guard &guard) {
  const Expr offset = wordOffset + firstWord(storage);
  const int64_t constant = offset.constantPart();
  const int64_t immediate =
      guard.isAlwaysTrue() && constant >= 0 ? constant : llvm::mod(constant, kZeroPageWords);
  const Expr base = offset - constant;
  Value pointer = addressOf(storage);
  auto advance = [&](const Value &bytes) { pointer = builder.hoist(pointer + as(kUint64, bytes)); };
  if (base != 0)
    advance(as(kInt64, builder.integer(base)) * integerLiteral(kInt64, 4));
  if (constant != immediate)
    advance(integerLiteral(kInt64, 4 * (constant - immediate)));
  if (guard.isAlwaysTrue())
    return {pointer, immediate};

  readsZeros = true;
  const Value zeros = builder.hoist(pushedAddress("zeros"));
  return {builder.hoist(choose(builder.condition(guard), pointer, zeros)), immediate};
}

Element LaneMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  const Type type = wordType(storage);
  // A row of narrow elements is a few words, which all lanes load and choose from.
  for (const int64_t perWord : {2, 4}) {
    const Expr first = wordOffset - floorDiv(lane, perWord);
    if (varies(first) || varies(site.guard) || !(site.liveLanes.isAlwaysTrue() || storage.hasSlack))
      continue;
    auto word = [&](int64_t i) { return loadWord(storage, first + i, site).value; };
    auto pairFrom = [&](int64_t i) {
      const Value low = word(i);
      return builder.let(choose(global(perWord == 4 ? "hasBit2" : "hasBit1"), word(i + 1), low));
    };
    const Value low = pairFrom(0);
    return {perWord == 4 ? low : builder.let(choose(global("hasBit2"), pairFrom(2), low)), true};
  }
  const bool isScalar = !varies(wordOffset);
  const bool isRow =
      !varies(wordOffset - lane) && (site.liveLanes.isAlwaysTrue() || storage.hasSlack);
  if (!varies(site.guard) && (isScalar || isRow)) {
    const auto [pointer, immediate] =
        pointTo(storage, isScalar ? wordOffset : wordOffset - lane + firstLane, site.guard);
    return {builder.let(isScalar ? loadAt(type, pointer, immediate)
                                 : call(type == kFloat ? "rowOfFloats" : "rowOfInts",
                                        pointer + integerLiteral(kUint64, 4 * immediate))),
            true};
  }

  const Guard guard = site.all();
  const bool isSafe = guard.isAlwaysTrue() || isAlwaysInside(storage, wordOffset);
  const Expr offset =
      isSafe ? wordOffset : maximum(minimum(wordOffset, floorDiv(storage.byteCount, 4) - 1), 0);
  const Value address = addressOf(storage);
  return {builder.let(loadAt(type, address, builder.integer(offset + firstWord(storage)))),
          site.guard.isAlwaysTrue()};
}

int LaneMemory::bindingOf(const Storage &storage) const {
  return static_cast<int>(llvm::count_if(llvm::seq(storage.parameter), [&](int parameter) {
    return !isReachedByAddress(formula, parameter, ScheduleFamily::Cpu);
  }));
}

void LaneMemory::storeFp16(const Store &store) {
  const Expr start = store.offset - lane + firstWord(*store.storage) * 2;
  if (varies(store.site.all()) || varies(start) || mod(start, kLaneCount) != 0)
    return Memory::storeFp16(store);
  builder.onlyIf(storesRows(), [&] {
    const Value all = call("fp16OfAllLanes", as(kUint, packFp16(store.value, 0.0F)));
    builder.assign(
        at(*store.storage, Variable::Kind::WriteBuffer, all.type(), floorDiv(start, kLaneCount)),
        all);
  });
  builder.onlyIf(!storesRows(), [&] { Memory::storeFp16(store); });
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
  const Value bits = builder.let(store.value.type() == kFloat ? call("floatBitsToUint", store.value)
                                                              : as(kUint, store.value));
  builder.onlyIf(storesRows(), [&] {
    for (unsigned first = 0; first < kLaneCount; first += width) {
      const Value words = width == kLaneCount
                              ? call("allLanes", bits)
                              : call(width == 1 ? "subgroupShuffle" : "pairFrom", {bits, first});
      builder.assign(
          at(storage, Variable::Kind::WriteBuffer, words.type(), floorDiv(start + first, width)),
          words);
    }
  });
  builder.onlyIf(!storesRows(), [&] {
    builder.assign(at(storage, Variable::Kind::WriteBuffer, kUint, start + lane), bits);
  });
  return 1;
}

} // namespace vkmlc::codegen
