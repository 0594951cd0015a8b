#include "compiler/Support/Subject.h"

#include "llvm/ADT/SmallString.h"
#include "llvm/Support/Regex.h"
#include "llvm/Support/SourceMgr.h"
#include "llvm/Support/YAMLParser.h"

using namespace llvm;

namespace vkmlc {

static std::string unescape(StringRef escaped) {
  const std::string quoted = '"' + escaped.str() + '"';
  SourceMgr sources;
  sources.setDiagHandler([](const SMDiagnostic &, void *) {});
  yaml::Stream stream(quoted, sources);
  const auto *scalar = dyn_cast_or_null<yaml::ScalarNode>(stream.begin()->getRoot());
  SmallString<64> storage;
  return (scalar ? scalar->getValue(storage) : escaped).str();
}

Subject findSubject(StringRef message) {
  static const Regex kSubject(R"re(^([a-z]+) "(([^"\]|\\.)*)" )re");
  SmallVector<StringRef> parts;
  if (!kSubject.match(message, &parts))
    return {.cause = message.str()};
  Subject subject{.noun = parts[1].str(), .name = unescape(parts[2]), .cause = message.str()};
  StringRef rest = message.drop_front(parts[0].size());
  if (subject.noun == "node" && rest.consume_front("(") && rest.contains("): ")) {
    const auto [kind, cause] = rest.split("): ");
    subject.kind = unescape(kind);
    subject.cause = cause;
  }
  return subject;
}

} // namespace vkmlc
