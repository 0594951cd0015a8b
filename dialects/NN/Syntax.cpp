// The parts of the dialect's syntax that ODS does not generate.

#include "dialects/NN/NN.h"

using namespace mlir;

namespace vkmlc::nn {
namespace {

ParseResult parseSum(AsmParser &parser, Expr &sum);

ParseResult parseCall(AsmParser &parser, Atom::Kind kind, Expr &result) {
  Expr lhs, rhs;
  if (parser.parseLParen() || parseSum(parser, lhs) || parser.parseComma() ||
      parseSum(parser, rhs) || parser.parseRParen())
    return failure();
  if ((kind == Atom::Kind::FloorDiv || kind == Atom::Kind::Mod) && rhs.range().high <= 0)
    return parser.emitError(parser.getCurrentLocation(), "a divisor must be positive");
  result = combine(kind, lhs, rhs);
  return success();
}

ParseResult parseFactor(AsmParser &parser, Expr &factor) {
  int64_t number = 0;
  if (const OptionalParseResult integer = parser.parseOptionalInteger(number);
      integer.has_value()) {
    factor = number;
    return *integer;
  }
  if (succeeded(parser.parseOptionalLParen()))
    return failure(parseSum(parser, factor) || parser.parseRParen());

  std::string name;
  if (failed(parser.parseOptionalString(&name))) {
    StringRef word;
    if (parser.parseKeyword(&word))
      return failure();
    using enum Atom::Kind;
    for (const Atom::Kind kind : {FloorDiv, Mod, Min, Max})
      if (word == spelling(kind))
        return parseCall(parser, kind, factor);
    if (word.starts_with("d") && !word.drop_front().getAsInteger(10, number)) {
      factor = Expr::coordinate(number);
      return success();
    }
    name = word;
  }
  Range range;
  if (succeeded(parser.parseOptionalLBrace()) &&
      (parser.parseInteger(range.low) || parser.parseKeyword("to") ||
       parser.parseInteger(range.high) || parser.parseRBrace()))
    return failure();
  factor = Expr::symbol(name, range);
  return success();
}

ParseResult parseSum(AsmParser &parser, Expr &sum) {
  bool negative = succeeded(parser.parseOptionalMinus());
  do {
    Expr term = negative ? -1 : 1;
    do {
      Expr factor;
      if (parseFactor(parser, factor))
        return failure();
      term *= factor;
    } while (succeeded(parser.parseOptionalStar()));
    sum += term;
    negative = succeeded(parser.parseOptionalMinus());
  } while (negative || succeeded(parser.parseOptionalPlus()));
  return success();
}

} // namespace

FailureOr<Expr> parseExpr(AsmParser &parser) {
  Expr expr;
  if (parseSum(parser, expr))
    return failure();
  return expr;
}

FailureOr<Shape> parseExprList(AsmParser &parser) {
  Shape list;
  if (parser.parseCommaSeparatedList(AsmParser::Delimiter::Square,
                                     [&] { return parseSum(parser, list.emplace_back()); }))
    return failure();
  return list;
}

FailureOr<Function> parseFunction(AsmParser &parser) {
  const SMLoc location = parser.getCurrentLocation();
  StringRef name;
  if (parser.parseKeyword(&name))
    return failure();
  if (const std::optional<Function> function = functionNamed(name))
    return *function;
  return LogicalResult(parser.emitError(location, "unknown function ") << name);
}

Type TensorType::parse(AsmParser &parser) {
  if (parser.parseLess())
    return {};
  const SMLoc location = parser.getCurrentLocation();
  FailureOr<Shape> shape = parseExprList(parser);
  Type builtin;
  if (failed(shape) || parser.parseComma() || parser.parseType(builtin) || parser.parseGreater())
    return {};
  const std::optional<ElementType> element = fromBuiltin(builtin);
  if (!element) {
    parser.emitError(location, "unsupported element type ") << builtin;
    return {};
  }
  return get(parser.getContext(), *shape, *element);
}

void TensorType::print(AsmPrinter &printer) const {
  printer << '<' << toString(getShape(), /*isPlain=*/false) << ", "
          << toBuiltin(getContext(), getElementType()) << '>';
}

ContractOp::Labels ContractOp::getLabels() {
  const auto [operands, result] = getEquation().split("->");
  const auto [lhs, rhs] = operands.split(',');
  return {lhs.str(), rhs.str(), result.str()};
}

std::string ContractOp::formatEquation(const Labels &labels) {
  return labels[0] + "," + labels[1] + "->" + labels[2];
}

} // namespace vkmlc::nn
