#include "compiler/Codegen/Kernels/Memory.h"

#include "compiler/Codegen/Kernels/Functions.h"

#include "compiler/Support/Text.h"

#include "llvm/ADT/SmallVectorExtras.h"

namespace vkmlc::codegen {

using enum Variable::Kind;

/// Whether the first `width` stores fill an aligned vector.
static bool startsWithVector(llvm::ArrayRef<Store> stores, int64_t width) {
  const Store &first = stores[0];
  return std::ssize(stores) >= width && mod(first.offset, width) == 0 &&
         llvm::all_of(llvm::seq<int64_t>(1, width), [&](int64_t i) {
           return stores[i].storage == first.storage && stores[i].offset == first.offset + i &&
                  stores[i].site == first.site;
         });
}

Element Memory::load(const Storage &storage, const Expr &offset, const Site &site) {
  if (site.guard.isAlwaysFalse())
    return {literal(storage.type, {}), true};
  if (storage.isFp16)
    return loadFp16(storage, offset, site);
  if (storage.bytesPerElement == 8) {
    const Value words =
        builder.let(construct(kIvec2, {loadWord(storage, offset * 2, site).value,
                                       loadWord(storage, offset * 2 + 1, site).value}));
    return {builder.let(reinterpret(ElementType::I64, storage.type, words))};
  }
  const int64_t perWord = 4 / storage.bytesPerElement * storage.elementsPerByte;
  Element element = loadWord(storage, floorDiv(offset, perWord), site);
  if (perWord > 1) {
    const Value position = builder.integer(mod(offset, perWord) * (32 / perWord));
    element.value = builder.let(extractElement(storage.type, element.value, position));
    element.isZeroOutside &= storage.type != ElementType::F8E8M0;
  } else if (storage.type == ElementType::Bool) {
    element.value = builder.let(notEqual(element.value, 0));
  }
  return element;
}

Element Memory::loadFp16(const Storage &storage, const Expr &offset, const Site &site) {
  Element element = loadWord(storage, floorDiv(offset, 2), site);
  auto unpack = [](const Value &word) { return call("unpackHalf2x16", as(kUint, word)); };
  const Expr half = mod(offset, 2);
  element.value = half.isConstant()
                      ? builder.let(unpack(element.value))[half.constantPart()]
                      : builder.let(unpack(element.value >> builder.integer(half * 16))[0]);
  return element;
}

Memory::Field Memory::halfOf(const Value &value) const {
  const Value component = builder.definitionOf(value);
  if (component == 0.0F)
    return {0, 0, 16};
  if (component->op != Op::Swizzle)
    return {};
  const Value pair = builder.definitionOf(component->operands[0]);
  if (!pair.isCallOf(definitionNamed("unpackHalf2x16")))
    return {};
  return {as(kInt, pair->operands[0]), 16 * component->bits, 16};
}

Value Memory::packFp16(const Value &low, const Value &high) {
  const Field first = halfOf(low), second = halfOf(high);
  if (first.word.isNull() || second.word.isNull())
    return builder.let(target.computesInFp16()
                           ? as(kInt, call("packFloat2x16", construct(kFp16Pair, {low, high})))
                           : call("packFp16", {low, high}));
  if (first.word == second.word && first.position < second.position)
    return first.word;
  auto lowered = [](const Field &half) { return half.position == 0 ? half.word : half.word >> 16; };
  return builder.let(call("bitfieldInsert", {lowered(first), lowered(second), 16, 16}));
}

Memory::Field Memory::byteOf(const Value &value) const {
  Value field = builder.definitionOf(value);
  const bool isUnsigned = field->op == Op::Construct;
  if (isUnsigned)
    field = Value(field->operands[0]);
  if (!field.isCallOf(definitionNamed("bitfieldExtract")) || field->operands[1]->op != Op::Literal)
    return {};
  const int64_t bitCount = field->operands[2]->bits;
  return bitCount == 8 || (isUnsigned && field.type() == kUint && bitCount < 8)
             ? Field{as(kInt, field->operands[0]), field->operands[1]->bits, bitCount}
             : Field();
}

Value Memory::packBytes(llvm::ArrayRef<Value> bytes) {
  const Values definitions =
      llvm::map_to_vector<4>(bytes, [&](const Value &byte) { return builder.definitionOf(byte); });
  // A uint8 that is moved down to an int8 only has its top bit turned.
  if (llvm::all_of(definitions,
                   [](const Value &one) { return one->op == Op::Sub && one->operands[1] == 128; }))
    return builder.let(packBytes(llvm::map_to_vector<4>(
                           definitions, [](const Value &one) { return one->operands[0]; })) ^
                       int64_t{0x80808080});
  const Field first = byteOf(bytes[0]);
  const bool isOneWord = !first.word.isNull() && llvm::all_of(llvm::seq(1, 4), [&](int i) {
    const Field other = byteOf(bytes[i]);
    return other.word == first.word && other.position == first.position + int64_t{8} * i &&
           other.bitCount == first.bitCount;
  });
  if (!isOneWord)
    return builder.let(call("packInt8", bytes));
  const int64_t mask = ((int64_t{1} << first.bitCount) - 1) * 0x01010101;
  return first.bitCount == 8 ? first.word : builder.let(first.word >> first.position & mask);
}

Value Memory::timesCode(const Value &factor, const Value &code) {
  const Field field = byteOf(code);
  if (field.word.isNull() || field.bitCount == 8)
    return factor * as(kFloat, code);
  // Masks in both halves of the word need one shift in all, and their powers of two lose nothing.
  const int64_t position = field.position % 16, mask = ((int64_t{1} << field.bitCount) - 1)
                                                       << position;
  const Value half = builder.let(field.position < 16 ? field.word : field.word >> 16);
  return builder.let(factor * (1.0F / float(1 << position))) * as(kFloat, half & mask);
}

void Memory::storeFp16(const Store &store) {
  const Storage &storage = *store.storage;
  const Expr offset = store.offset + firstWord(storage) * 2;
  const Value bits = packFp16(store.value, 0.0F);
  builder.onlyIf(store.site.all(), [&] {
    if (target.has("storageBuffer16BitAccess"))
      return builder.assign(at(storage, WriteBuffer, kUint16, offset), as(kUint16, bits));
    // Each writer clears and sets its own half, in whatever order they come.
    const Value word = at(storage, ReadWriteBuffer, kInt, floorDiv(offset, 2));
    const Value shift = builder.integer(mod(offset, 2) * 16);
    builder.evaluate(call("atomicAnd", {word, ~(0xffff << shift)}));
    builder.evaluate(call("atomicOr", {word, bits << shift}));
  });
}

void Memory::store(llvm::ArrayRef<Store> stores) {
  std::vector<Store> words;
  for (; !stores.empty(); stores = stores.drop_front()) {
    Store store = stores[0];
    if (store.storage->isImage()) {
      storePixel(store);
      continue;
    }
    if (store.storage->isFp16) {
      if (!startsWithVector(stores, 2)) {
        storeFp16(store);
        continue;
      }
      stores = stores.drop_front();
      words.push_back({store.storage, floorDiv(store.offset, 2), store.site,
                       packFp16(store.value, stores[0].value)});
      continue;
    }
    assert(store.storage->bytesPerElement >= 4 && "a word has one writer");
    if (store.storage->type == ElementType::Bool)
      store.value = builder.let(as(kInt, store.value));
    if (store.storage->type == ElementType::F64)
      store.value = builder.let(reinterpret(ElementType::F64, ElementType::I64, store.value));
    if (store.storage->bytesPerElement == 8) {
      words.push_back({store.storage, store.offset * 2, store.site, store.value[0]});
      store = {store.storage, store.offset * 2 + 1, store.site, store.value[1]};
    }
    words.push_back(std::move(store));
  }
  for (llvm::ArrayRef<Store> rest = words; !rest.empty();)
    rest = rest.drop_front(storeWords(rest));
}

Type Memory::wordType(const Storage &storage, int64_t width) {
  return {isFloat(storage.type) && storage.bytesPerElement == 4 ? kFloat : kInt, width};
}

bool Memory::isAlwaysInside(const Storage &storage, const Expr &wordOffset) {
  return wordOffset.range().within(0, storage.byteCount.range().low / 4 - 1);
}

Value Memory::at(const Storage &storage, Variable::Kind use, Type type, const Expr &offset) {
  const int binding = bindingOf(storage);
  const char *stem = use == ReadBuffer ? "in" : use == WriteBuffer ? "out" : "inout";
  const Variable buffer{use, text("{0}{1}_{2}", stem, binding, type.name()), {}, binding};
  return Value(buffer, type)[builder.integer(offset)];
}

Value Memory::wordInPlace(const Storage &storage, const Expr &offset) {
  return at(storage, ReadWriteBuffer, kInt, offset + firstWord(storage));
}

void Memory::storeOneWord(const Store &store) {
  const Storage &storage = *store.storage;
  builder.onlyIf(store.site.all(), [&] {
    builder.assign(at(storage, WriteBuffer, wordType(storage), store.offset + firstWord(storage)),
                   store.value);
  });
}

int64_t BufferMemory::distanceFromLeader(const Storage &storage, const Expr &index, int64_t width,
                                         const Guard &guard) {
  const int64_t own = index.constantPart();
  const auto leader =
      leaders.try_emplace({storage.parameter, width, guard, index - own}, own).first;
  const int64_t distance = own - leader->second;
  // That far from the start must be in the binding too, which it is if that has the whole tensor.
  const Range bytes = storage.byteCount.range();
  return storage.firstPage == 0 && bytes.high <= target.maxBindingBytes && distance > 0 &&
                 (distance + 1) * width * 4 <= bytes.low
             ? distance
             : 0;
}

Element BufferMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  int64_t width = std::gcd(wordOffset.termDivisor(), 4);
  if (!storage.hasSlack && storage.byteCount.divisor() % (4 * width) != 0)
    width = 1;
  const Expr offset = wordOffset + firstWord(storage);
  const Expr index = floorDiv(offset, width);
  const Value words = at(storage, ReadBuffer, wordType(storage, width), index);
  auto wordOf = [&](const Value &loaded) {
    return Element{width == 1 ? loaded : loaded[mod(offset, width).constantPart()], true};
  };
  if (site.guard.isAlwaysTrue())
    return wordOf(builder.let(words));
  // Loads in branches would wait for each other, so one that is not wanted reads the first words.
  const Value isWanted = builder.condition(site.guard);
  const int64_t distance = distanceFromLeader(storage, index, width, site.guard);
  const Value leader = builder.let(choose(isWanted, builder.integer(index - distance), 0));
  const Value any = builder.let(words->operands[0][distance == 0 ? leader : leader + distance]);
  return wordOf(builder.let(choose(isWanted, any, zeroOf(any.type()))));
}

size_t BufferMemory::storeWords(llvm::ArrayRef<Store> stores) {
  const Store &first = stores[0];
  const Storage &storage = *first.storage;
  const int64_t width = startsWithVector(stores, 4) ? 4 : startsWithVector(stores, 2) ? 2 : 1;
  if (width == 1) {
    storeOneWord(first);
    return 1;
  }
  builder.onlyIf(first.site.all(), [&] {
    const Type type = wordType(storage, width);
    const auto words = llvm::map_to_vector(stores.take_front(width), std::mem_fn(&Store::value));
    builder.assign(
        at(storage, WriteBuffer, type, floorDiv(first.offset + firstWord(storage), width)),
        construct(type, words));
  });
  return width;
}

} // namespace vkmlc::codegen
