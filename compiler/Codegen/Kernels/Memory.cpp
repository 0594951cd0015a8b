#include "compiler/Codegen/Kernels/Memory.h"

#include "compiler/Codegen/Glsl/ConversionCode.h"
#include "compiler/Codegen/Glsl/ScalarCode.h"

#include "llvm/ADT/StringExtras.h"

namespace vkmlc::codegen {

/// Whether the first `width` stores fill an aligned vector.
static bool startsWithVector(llvm::ArrayRef<Store> stores, int64_t width) {
  const Store &first = stores[0];
  return std::ssize(stores) >= width && mod(first.offset, width) == 0 &&
         llvm::all_of(llvm::seq<int64_t>(1, width), [&](int64_t i) {
           return stores[i].storage == first.storage && stores[i].offset == first.offset + i &&
                  stores[i].site == first.site;
         });
}

Code Memory::load(const Storage &storage, const Expr &offset, const Site &site) {
  if (site.guard.isAlwaysFalse())
    return {literal(storage.type, {}), true};
  if (storage.isFp16)
    return loadHalf(storage, offset, site);
  if (storage.bytesPerElement == 8) {
    const Code low = loadWord(storage, offset * 2, site);
    const Code high = loadWord(storage, offset * 2 + 1, site);
    const std::string words = writer.define("ivec2", text("ivec2({0}, {1})", low.name, high.name));
    return {isFloat(storage.type)
                ? writer.define("double", reinterpret(ElementType::I64, storage.type, words))
                : words};
  }
  const int64_t perWord = 4 / storage.bytesPerElement * storage.elementsPerByte;
  Code code = loadWord(storage, floorDiv(offset, perWord), site);
  if (perWord > 1) {
    const std::string position = writer.integer(mod(offset, perWord) * (32 / perWord));
    code.name =
        writer.define(glslType(storage.type), extractElement(storage.type, code.name, position));
    code.isZeroOutside &= storage.type != ElementType::F8E8M0;
  } else if (storage.type == ElementType::Bool) {
    code.name = writer.define("bool", code.name + " != 0");
  }
  return code;
}

Code Memory::loadHalf(const Storage &storage, const Expr &offset, const Site &site) {
  Code code = loadWord(storage, floorDiv(offset, 2), site);
  const Expr half = mod(offset, 2);
  if (half.isConstant()) {
    const std::string pair = writer.define("vec2", text("unpackHalf2x16({0})", code.name));
    packedWords[pair] = code.name;
    code.name = text("{0}.{1}", pair, "xy"[half.constantPart()]);
  } else {
    code.name = writer.define(
        "float", text("unpackHalf2x16({0} >> {1}).x", code.name, writer.integer(half * 16)));
  }
  halves.insert(code.name);
  return code;
}

std::string Memory::packHalves(const std::string &low, const std::string &high) {
  const llvm::StringRef pair = llvm::StringRef(low).split('.').first;
  if (const auto found = packedWords.find(pair);
      found != packedWords.end() && low == pair.str() + ".x" && high == pair.str() + ".y")
    return found->second;
  return writer.define("int", text("packHalves({0}, {1})", low, high));
}

void Memory::storeHalf(const Store &store) {
  const Storage &storage = *store.storage;
  const Expr offset = store.offset + firstWord(storage) * 2;
  const std::string bits = packHalves(store.value, "0.0");
  writer.onlyIf(store.site.all(), [&] {
    if (target.has("storageBuffer16BitAccess")) {
      const std::string at = writer.integer(offset);
      writer.statement(
          text("{0}[{1}] = uint16_t({2});", array(storage, "uint16_t", Use::Write), at, bits));
      return;
    }
    // Each writer clears and sets its own half, in whatever order they come.
    const std::string word =
        text("{0}[{1}]", array(storage, "int", Use::Update), writer.integer(floorDiv(offset, 2)));
    const std::string shift = writer.integer(mod(offset, 2) * 16);
    writer.statement(text("atomicAnd({0}, ~(0xffff << {1}));", word, shift));
    writer.statement(text("atomicOr({0}, {1} << {2});", word, bits, shift));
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
        storeHalf(store);
        continue;
      }
      stores = stores.drop_front();
      words.push_back({store.storage, floorDiv(store.offset, 2), store.site,
                       packHalves(store.value, stores[0].value)});
      continue;
    }
    assert(store.storage->bytesPerElement >= 4 && "a word has one writer");
    if (store.storage->type == ElementType::Bool)
      store.value = writer.define("int", text("int({0})", store.value));
    if (store.storage->type == ElementType::F64)
      store.value =
          writer.define("ivec2", reinterpret(ElementType::F64, ElementType::I64, store.value));
    if (store.storage->bytesPerElement == 8) {
      words.push_back({store.storage, store.offset * 2, store.site, store.value + ".x"});
      store = {store.storage, store.offset * 2 + 1, store.site, store.value + ".y"};
    }
    words.push_back(std::move(store));
  }
  for (llvm::ArrayRef<Store> rest = words; !rest.empty();)
    rest = rest.drop_front(storeWords(rest));
}

std::string Memory::declarations() const { return llvm::join(bufferDeclarations, ""); }

llvm::StringRef Memory::wordType(const Storage &storage, int64_t width) {
  if (isFloat(storage.type) && storage.bytesPerElement == 4)
    return width == 4 ? "vec4" : width == 2 ? "vec2" : "float";
  return width == 4 ? "ivec4" : width == 2 ? "ivec2" : "int";
}

bool Memory::isAlwaysInside(const Storage &storage, const Expr &wordOffset) {
  return wordOffset.range().within(0, storage.byteCount.range().low / 4 - 1);
}

std::string Memory::array(const Storage &storage, llvm::StringRef type, Use use) {
  constexpr std::pair<const char *, const char *> kSpellings[] = {
      {"in", "readonly "}, {"out", "writeonly "}, {"inout", ""}};
  const auto [stem, qualifier] = kSpellings[static_cast<int>(use)];
  std::string name = text("{0}{1}_{2}", stem, bindingOf(storage), type);
  bufferDeclarations.insert(text("layout(binding = {0}) {1}buffer Block_{2} {{ {3} {2}[]; };\n",
                                 bindingOf(storage), qualifier, name, type));
  return name;
}

std::string Memory::wordInPlace(const Storage &storage, const Expr &offset) {
  return text("{0}[{1}]", array(storage, "int", Use::Update),
              writer.integer(offset + firstWord(storage)));
}

void Memory::storeOneWord(const Store &store) {
  writer.onlyIf(store.site.all(), [&] {
    const std::string offset = writer.integer(store.offset + firstWord(*store.storage));
    writer.statement(text("{0}[{1}] = {2};",
                          array(*store.storage, wordType(*store.storage), Use::Write), offset,
                          store.value));
  });
}

Code BufferMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  int64_t width = std::gcd(wordOffset.termDivisor(), 4);
  if (!storage.hasSlack && storage.byteCount.divisor() % (4 * width) != 0)
    width = 1;
  const Expr offset = wordOffset + firstWord(storage);
  const llvm::StringRef type = wordType(storage, width);
  std::string value =
      text("{0}[{1}]", array(storage, type, Use::Read), writer.integer(floorDiv(offset, width)));
  // GLSL evaluates only the chosen side.
  if (!site.guard.isAlwaysTrue())
    value = text("{0} ? {1} : {2}(0)", writer.condition(site.guard), value, type);
  std::string name = writer.define(type, value);
  if (width > 1)
    name += text(".{0}", "xyzw"[mod(offset, width).constantPart()]);
  return {name, true};
}

size_t BufferMemory::storeWords(llvm::ArrayRef<Store> stores) {
  const Store &first = stores[0];
  const Storage &storage = *first.storage;
  const int64_t width = startsWithVector(stores, 4) ? 4 : startsWithVector(stores, 2) ? 2 : 1;
  if (width == 1) {
    storeOneWord(first);
    return 1;
  }
  writer.onlyIf(first.site.all(), [&] {
    const std::string offset = writer.integer(floorDiv(first.offset + firstWord(storage), width));
    const auto values = llvm::map_range(stores.take_front(width), std::mem_fn(&Store::value));
    const llvm::StringRef type = wordType(storage, width);
    writer.statement(text("{0}[{1}] = {2}({3});", array(storage, type, Use::Write), offset, type,
                          llvm::join(values, ", ")));
  });
  return width;
}

} // namespace vkmlc::codegen
