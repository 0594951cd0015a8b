#include "compiler/Codegen/Glsl/Printer.h"

#include "compiler/Codegen/Library/Library.h"
#include "compiler/Support/Text.h"

#include "llvm/ADT/STLExtras.h"

#include <bit>
#include <cmath>
#include <format>
#include <map>
#include <set>

namespace vkmlc::codegen {
namespace {

/// How tightly an operator binds.
enum Precedence : uint8_t { Loosest = 0, Unary = 12, Postfix = 13 };

struct Operator {
  const char *spelling;
  int precedence;
};

Operator operatorOf(Op op) {
  // clang-format off
  switch (op) {
  case Op::Neg: return {"-", Unary};
  case Op::Not: return {"!", Unary};
  case Op::BitNot: return {"~", Unary};
  case Op::Mul: return {"*", 11};
  case Op::Div: return {"/", 11};
  case Op::Rem: return {"%", 11};
  case Op::Add: return {"+", 10};
  case Op::Sub: return {"-", 10};
  case Op::ShiftLeft: return {"<<", 9};
  case Op::ShiftRight: return {">>", 9};
  case Op::Less: return {"<", 8};
  case Op::LessEqual: return {"<=", 8};
  case Op::Greater: return {">", 8};
  case Op::GreaterEqual: return {">=", 8};
  case Op::Equal: return {"==", 7};
  case Op::NotEqual: return {"!=", 7};
  case Op::BitAnd: return {"&", 6};
  case Op::BitXor: return {"^", 5};
  case Op::BitOr: return {"|", 4};
  case Op::And: return {"&&", 3};
  case Op::Or: return {"||", 2};
  case Op::IfElse: return {"?", 1};
  default: return {"", Postfix};
  }
  // clang-format on
}

std::string spellLiteral(const ScalarType &type, int64_t bits) {
  if (type.kind == ScalarType::Kind::Bool)
    return bits != 0 ? "true" : "false";
  if (&type == &kInt && bits == INT32_MIN)
    return "int(0x80000000u)";
  if (type.kind != ScalarType::Kind::Float)
    return std::to_string(bits) + type.suffix;
  const auto real = std::bit_cast<double>(bits);
  if (&type == &kDouble && (real != std::trunc(real) || std::abs(real) > 0x1p53))
    return std::format("packDouble2x32(uvec2({:#x}u, {:#x}u))", static_cast<uint32_t>(bits),
                       static_cast<uint32_t>(bits >> 32));
  if (const auto single = static_cast<float>(real); real != 0 && !std::isnormal(single)) {
    const std::string exact =
        std::format("uintBitsToFloat({:#x}u)", std::bit_cast<uint32_t>(single));
    return &type == &kFloat ? exact : std::format("{}({})", type.name, exact);
  }
  // The shortest text that reads back as the same double, and so as the same float.
  const std::string digits = std::format("{}", real);
  return digits + (digits.find_first_of(".e") == std::string::npos ? ".0" : "") + type.suffix;
}

class Printer {
public:
  std::string print(const Program &program) {
    printBlock(program.body, 1);
    std::string head = text("layout(local_size_x = {0}) in;\n\n", program.workgroupSize);
    if (const auto &sides = program.matrixSides)
      for (auto [id, name] : llvm::enumerate(std::array{"kRows", "kColumns", "kDepth"}))
        head += text("layout(constant_id = {0}) const uint {1} = {2};\n", id, name, (*sides)[id]);
    if (!program.pushConstants.empty()) {
      head += "layout(push_constant) uniform Pushed {";
      for (const Value &constant : program.pushConstants)
        head += text(" {0} {1};", spell(constant.type()), constant->variable->name);
      head += " };\n";
    }
    for (const std::string &declaration : llvm::make_second_range(declarations))
      head += declaration;
    for (const Definition *definition : definitions)
      head += definition->source;
    std::string preamble = "#version 450\n";
    for (const llvm::StringRef extension : extensions)
      preamble += text("#extension GL_{0} : require\n", extension);
    return preamble + '\n' + head + "\nvoid main() {\n" + out + "}\n";
  }

private:
  std::string spell(Type type) {
    if (type.scalar->extension != nullptr)
      extensions.insert(type.scalar->extension);
    if (!type.isMatrix())
      return type.name();
    extensions.insert({"KHR_cooperative_matrix", "KHR_memory_scope_semantics"});
    return text("coopmat<{0}, gl_ScopeSubgroup, {1}>", type.name(),
                type.use == MatrixUse::Left    ? "kRows, kDepth, gl_MatrixUseA"
                : type.use == MatrixUse::Right ? "kDepth, kColumns, gl_MatrixUseB"
                                               : "kRows, kColumns, gl_MatrixUseAccumulator");
  }

  void define(const Definition &definition) {
    if (!definitions.insert(&definition).second)
      return;
    spell(definition.type);
    extensions.insert(definition.extensions.begin(), definition.extensions.end());
    for (const llvm::StringRef name : definition.uses)
      define(definitionNamed(name));
  }

  void declareGlobal(const Variable &variable, Type type) {
    using enum Variable::Kind;
    if (variable.kind == Let || variable.kind == Local || variable.kind == PushConstant ||
        declarations.contains(variable.name))
      return;
    const std::string &name = variable.name;
    std::string array = text("{0} {1}", spell(type), name);
    for (const int64_t extent : variable.extents)
      array += text("[{0}]", extent);
    const std::string binding = text("layout(binding = {0}{1}{2})", variable.binding,
                                     *variable.format != '\0' ? ", " : "", variable.format);
    auto buffer = [&](const char *access) {
      return text("{0} {1}buffer Block_{2} {{ {3}[]; }", binding, access, name, array);
    };
    auto declaration = [&]() -> std::string {
      // clang-format off
      switch (variable.kind) {
      case UniformBuffer: return text("{0} uniform Block_{1} {{ {2}; }", binding, name, array);
      case ReadBuffer: return buffer("readonly ");
      case WriteBuffer: return buffer("writeonly ");
      case ReadWriteBuffer: return buffer("");
      case SampledImage: return text("{0} uniform texture2D {1}", binding, name);
      case StorageImage: return text("{0} writeonly uniform image2D {1}", binding, name);
      case TexelBuffer: return text("{0} uniform uimageBuffer {1}", binding, name);
      default: return "shared " + array;
      }
      // clang-format on
    };
    declarations[name] = declaration() + ";\n";
  }

  template <typename... Parts>
  void write(const Parts &...parts) {
    (writePart(parts), ...);
  }
  void writePart(llvm::StringRef part) { out += part; }
  void writePart(const Value &value) { writeValue(value, Loosest); }
  void writePart(const llvm::SmallVectorImpl<Value> &values) {
    llvm::interleave(values, [&](const Value &value) { write(value); }, [&] { write(", "); });
  }

  /// In parentheses, unless it binds at least as tightly as `least`.
  void writeValue(const Value &value, int least) {
    const bool isNegative = value->op == Op::Literal && value->bits < 0;
    const bool isLoose = (isNegative ? Unary : operatorOf(value->op).precedence) < least;
    write(isLoose ? "(" : "");
    if (value->op >= Op::IfElse)
      writeOperation(value);
    else
      writePrimary(value);
    write(isLoose ? ")" : "");
  }

  void writeOperation(const Value &value) {
    const auto [spelling, precedence] = operatorOf(value->op);
    const llvm::ArrayRef<Value> operands = value->operands;
    if (operands.size() == 1) {
      write(spelling);
      return writeValue(operands[0], Postfix);
    }
    const bool isChoice = value->op == Op::IfElse;
    writeValue(operands[0], isChoice ? precedence + 1 : precedence);
    write(" ", spelling, " ");
    writeValue(operands[1], precedence + 1);
    if (isChoice)
      write(" : ", operands[2]);
  }

  void writePrimary(const Value &value) {
    const auto &operands = value->operands;
    switch (value->op) {
    case Op::Literal:
      spell(value.type());
      return write(spellLiteral(*value.type().scalar, value->bits));
    case Op::Variable:
      declareGlobal(*value->variable, value.type());
      return write(value->variable->name);
    case Op::Global:
      define(*value->definition);
      return write(value->definition->name);
    case Op::Call:
      define(*value->definition);
      return write(value->definition->name, "(", operands, ")");
    case Op::Construct:
      return write(spell(value.type()), "(", operands, ")");
    case Op::Swizzle:
      writeValue(operands[0], Postfix);
      return write(".", llvm::StringRef("xyzw").substr(value->bits, value.type().width));
    case Op::LoadAt: {
      const std::string type = spell(value.type()), pointer = "Words_" + type;
      extensions.insert("EXT_buffer_reference");
      if (!declarations.contains(pointer))
        declarations[pointer] = text("layout(buffer_reference, buffer_reference_align = 4) "
                                     "readonly buffer {0} {{ {1} at[]; };\n",
                                     pointer, type);
      return write(pointer, "(", operands[0], ").at[", operands[1], "]");
    }
    case Op::MatrixAt:
      return write(operands, ", gl_CooperativeMatrixLayout",
                   value->bits != 0 ? "ColumnMajor" : "RowMajor");
    case Op::MatrixMulAdd:
      return write("coopMatMulAdd(", operands, ")");
    case Op::Select:
      return write("mix(", operands[2], ", ", operands[1], ", ",
                   as({kBool, value.type().width}, operands[0]), ")");
    default:
      writeValue(operands[0], Postfix);
      return write("[", operands[1], "]");
    }
  }

  void writeAssignment(const Value &target, const Value &value) {
    if (value->op == Op::MatrixAt)
      write("coopMatLoad(", target, ", ", value, ")");
    else if (target->op == Op::MatrixAt)
      write("coopMatStore(", value, ", ", target, ")");
    else if (value->op == Op::Add && target->variable && value->operands[0] == target)
      write(target, " += ", value->operands[1]);
    else
      write(target, " = ", value);
  }

  void writeLoop(const Statement &loop, int depth) {
    using enum Statement::LoopForm;
    if (loop.form != Free) {
      extensions.insert("EXT_control_flow_attributes");
      write(loop.form == Unrolled ? "[[unroll]] " : "[[dont_unroll]] ");
    }
    const bool counts = !loop.target.isNull();
    if (loop.form == RolledAndTestedLast) {
      write("do");
      writeBody(loop.body, depth);
      if (!counts)
        return write(" while (", loop.value, ");");
      write(" while ((", loop.target, " += ", loop.step, ") < ");
      writeValue(loop.value, operatorOf(Op::Less).precedence + 1);
      return write(");");
    }
    if (counts)
      write("for (; ", loop.target < loop.value, "; ", loop.target, " += ", loop.step, ")");
    else
      write("while (", loop.value, ")");
    writeBody(loop.body, depth);
  }

  void writeStatement(const Statement &statement, int depth) {
    switch (statement.kind) {
    case Statement::Kind::Declare:
      write(spell(statement.target.type()), " ", statement.target);
      return statement.value.isNull() ? write(";") : write(" = ", statement.value, ";");
    case Statement::Kind::Assign:
      writeAssignment(statement.target, statement.value);
      return write(";");
    case Statement::Kind::Evaluate:
      return write(statement.value, ";");
    case Statement::Kind::If:
      write("if (", statement.value, ")");
      return writeBody(statement.body, depth);
    case Statement::Kind::Loop:
      return writeLoop(statement, depth);
    case Statement::Kind::Break:
      return write("break;");
    case Statement::Kind::Return:
      return write("return;");
    }
  }

  void writeBody(const Block &body, int depth) {
    write(" {\n");
    printBlock(body, depth + 1);
    out.append(size_t{2} * depth, ' ') += '}';
  }

  void printBlock(const Block &block, int depth) {
    for (const Statement &statement : block) {
      out.append(size_t{2} * depth, ' ');
      writeStatement(statement, depth);
      write("\n");
    }
  }

  std::string out;
  std::set<llvm::StringRef> extensions;
  std::map<std::string, std::string> declarations;
  /// They lie in one array, so this is the library's order.
  std::set<const Definition *> definitions;
};

} // namespace

std::string printGlsl(const Program &program) { return Printer().print(program); }

} // namespace vkmlc::codegen
