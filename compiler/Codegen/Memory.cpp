#include "compiler/Codegen/Memory.h"

#include "compiler/Codegen/ConversionCode.h"
#include "compiler/Codegen/ScalarCode.h"

#include "llvm/ADT/StringExtras.h"

namespace vkmlc::codegen {

Code Memory::load(const Storage &storage, const Expr &offset, const Site &site) {
  if (site.guard.isAlwaysFalse())
    return {literal(storage.type, {}), true};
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

void Memory::store(llvm::ArrayRef<Store> stores) {
  std::vector<Store> words;
  for (Store store : stores) {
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

llvm::StringRef Memory::wordType(const Storage &storage, bool ofVectors) {
  if (isFloat(storage.type) && storage.bytesPerElement == 4)
    return ofVectors ? "vec4" : "float";
  return ofVectors ? "ivec4" : "int";
}

bool Memory::isAlwaysInside(const Storage &storage, const Expr &wordOffset) {
  return wordOffset.range().within(0, storage.byteCount.range().low / 4 - 1);
}

std::string Memory::array(int binding, llvm::StringRef type, bool isWritten) {
  std::string name = text("{0}{1}_{2}", isWritten ? "out" : "in", binding, type);
  bufferDeclarations.insert(text("layout(binding = {0}) {1} buffer Block_{2} {{ {3} {2}[]; };\n",
                                 binding, isWritten ? "writeonly" : "readonly", name, type));
  return name;
}

void Memory::storeOneWord(const Store &store, int binding) {
  writer.onlyIf(store.site.all(), [&] {
    const std::string offset = writer.integer(store.offset + firstWord(*store.storage));
    writer.statement(text("{0}[{1}] = {2};", array(binding, wordType(*store.storage), true), offset,
                          store.value));
  });
}

Code BufferMemory::loadWord(const Storage &storage, const Expr &wordOffset, const Site &site) {
  const bool isVector = wordOffset.termDivisor() % 4 == 0 &&
                        (storage.hasSlack || storage.byteCount.divisor() % 16 == 0);
  const Expr offset = wordOffset + firstWord(storage);
  const llvm::StringRef type = wordType(storage, isVector);
  std::string value = text("{0}[{1}]", array(storage.parameter, type, false),
                           writer.integer(isVector ? floorDiv(offset, 4) : offset));
  // GLSL evaluates only the chosen side.
  if (!site.guard.isAlwaysTrue())
    value = text("{0} ? {1} : {2}(0)", writer.condition(site.guard), value, type);
  std::string name = writer.define(type, value);
  if (isVector)
    name += text(".{0}", "xyzw"[mod(offset, 4).constantPart()]);
  return {name, true};
}

size_t BufferMemory::storeWords(llvm::ArrayRef<Store> stores) {
  const Store &first = stores[0];
  const Storage &storage = *first.storage;
  auto follows = [&](int64_t i) {
    return stores[i].storage == &storage && stores[i].offset == first.offset + i &&
           stores[i].site == first.site;
  };
  if (stores.size() < 4 || mod(first.offset, 4) != 0 || !llvm::all_of(llvm::seq(1, 4), follows)) {
    storeOneWord(first, storage.parameter);
    return 1;
  }
  writer.onlyIf(first.site.guard, [&] {
    const std::string offset = writer.integer(floorDiv(first.offset + firstWord(storage), 4));
    writer.statement(text("{0}[{1}] = {2}({3}, {4}, {5}, {6});",
                          array(storage.parameter, wordType(storage, true), true), offset,
                          wordType(storage, true), first.value, stores[1].value, stores[2].value,
                          stores[3].value));
  });
  return 4;
}

} // namespace vkmlc::codegen
