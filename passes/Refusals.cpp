#include "passes/Refusals.h"

using namespace mlir;

namespace vkmlc {

constexpr StringLiteral kMark = "refusal";

void emitRefusal(Location location, const Twine &cause, const Twine &wayOut) {
  InFlightDiagnostic error = emitError(location, cause);
  error.attachNote() << wayOut;
  error.getUnderlyingDiagnostic()->getMetadata().emplace_back(kMark.data());
}

bool isRefusal(Diagnostic &diagnostic) {
  return llvm::any_of(diagnostic.getMetadata(), [](const DiagnosticArgument &datum) {
    return datum.getKind() == DiagnosticArgument::DiagnosticArgumentKind::String &&
           datum.getAsString() == kMark;
  });
}

} // namespace vkmlc
