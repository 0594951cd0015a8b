// The choice is a function in ONNX's own text, so it has its own opset, and is imported and
// verified like the rest of the model.

#include "compiler/Import/NextToken.h"

#include "compiler/Import/GraphCut.h"
#include "compiler/Import/Onnx/ModelFile.h"
#include "compiler/Import/Onnx/Node.h"

#include "onnx/defs/attr_proto_util.h"
#include "onnx/defs/parser.h"

#include <format>

namespace vkmlc {
namespace {

constexpr const char *kDomain = "vkmlc";

/// GroupQueryAttention pads a prompt on the right, and is told where each one ends.
constexpr const char *kUnpadded = R"(
UnpaddedLogits (logits, ends) => (last) {
  one = Constant <value_int = 1> ()
  column = Constant <value_ints = [-1, 1, 1]> ()
  length = Shape <start = 1, end = 2> (logits)
  final = Sub (length, one)
  wide = Cast <to = 7> (ends)
  place = Min (wide, final)
  picks = Reshape (place, column)
  last = GatherND <batch_dims = 1> (logits, picks)
})";

constexpr const char *kLogits = R"(
NextLogits (logits) => (last) {
  starts = Constant <value_ints = [-1, 0]> ()
  ends = Constant <value_ints = [9223372036854775807, 9223372036854775807]> ()
  axes = Constant <value_ints = [1, 2]> ()
  last = Slice (logits, starts, ends, axes)
})";

constexpr const char *kGreedy = R"(
GreedyToken (logits) => (token) {
  end = Constant <value_int = -1> ()
  last = Gather <axis = 1> (logits, end)
  token = ArgMax <axis = 1> (last)
})";

/// In the order of Hugging Face's generation: temperature, top-k, and top-p of what is left. Only
/// the gaps to the best are divided, so no temperature overflows. At 0 just the best is kept.
constexpr const char *kSample = R"(
SampledToken <top_k> (logits, temperature, top_p) => (token) {
  end = Constant <value_int = -1> ()
  row = Constant <value_int = 1> ()
  first = Constant <value_ints = [0]> ()
  zero = Constant <value_float = 0.0> ()
  coldest = Constant <value_float = 1e-20> ()
  most = Constant <value_ints : ints = @top_k> ()
  last = Gather <axis = 1> (logits, end)
  scores = Cast <to = 1> (last)
  vocabulary = Shape <start = 1> (scores)
  count = Min (most, vocabulary)
  sorted, tokens = TopK <axis = 1> (scores, count)
  best = Gather <axis = 1> (sorted, first)
  gaps = Sub (sorted, best)
  divisor = Max (temperature, coldest)
  scaled = Div (gaps, divisor)
  chances = Softmax (scaled)
  before = CumSum <exclusive = 1> (chances, row)
  is_warm = Greater (temperature, zero)
  share = Where (is_warm, top_p, zero)
  is_within = Less (before, share)
  is_best = Equal (before, zero)
  is_kept = Or (is_within, is_best)
  never = Log (zero)
  kept = Where (is_kept, scaled, never)
  rank = Multinomial <dtype = 7> (kept)
  token = GatherElements <axis = 1> (tokens, rank)
})";

onnx::FunctionProto parseFunction(const char *definition) {
  const std::string text =
      std::format(R"(<domain: "{}", opset_import: ["": 18]> {})", kDomain, definition);
  onnx::FunctionProto function;
  if (const auto status = onnx::OnnxParser::Parse(function, text.c_str()); !status.IsOK())
    throw std::logic_error(status.ErrorMessage());
  return function;
}

void renameTensor(onnx::GraphProto &graph, const std::string &from, const std::string &to) {
  for (onnx::NodeProto &node : *graph.mutable_node()) {
    std::ranges::replace(*node.mutable_input(), from, to);
    std::ranges::replace(*node.mutable_output(), from, to);
    for (onnx::AttributeProto &attribute : *node.mutable_attribute())
      if (attribute.has_g())
        renameTensor(*attribute.mutable_g(), from, to);
  }
  for (auto *list : {graph.mutable_input(), graph.mutable_output()})
    for (onnx::ValueInfoProto &port : *list)
      if (port.name() == from)
        port.set_name(to);
}

void checkUnused(const onnx::GraphProto &graph, const std::string &name) {
  if (hasTensor(graph, name))
    throw Refusal("--next-token needs the name " + quote(name) + ", which the model already has",
                  "use --next-token logits");
}

void checkLogits(const onnx::GraphProto &graph) {
  if (graph.output().empty())
    refuse("the graph has no output");
  const onnx::TypeProto::Tensor &type = graph.output(0).type().tensor_type();
  if (type.has_shape() && type.shape().dim_size() != 3)
    throw Refusal("--next-token needs logits of shape [batch, position, token], but output " +
                      quote(graph.output(0).name()) + " has rank " +
                      std::to_string(type.shape().dim_size()),
                  "name the logits first with --output-tensor");
}

/// The name of logits whose last position is that of each sequence's last token.
std::string skipPadding(onnx::ModelProto &model, const std::string &logits) {
  constexpr int kEndsInput = 5;
  onnx::GraphProto &graph = *model.mutable_graph();
  const auto attention =
      std::ranges::find(graph.node(), "GroupQueryAttention", &onnx::NodeProto::op_type);
  if (attention == graph.node().end() || attention->input_size() <= kEndsInput)
    return logits;
  const onnx::FunctionProto &function = *model.add_functions() = parseFunction(kUnpadded);
  onnx::NodeProto node;
  node.set_name("last_token");
  node.set_domain(kDomain);
  node.set_op_type(function.name());
  node.add_input(logits);
  node.add_input(attention->input(kEndsInput));
  node.add_output(logits + " (last token)");
  return (*graph.add_node() = std::move(node)).output(0);
}

} // namespace

void addNextToken(ModelFile &file, const NextToken &wish) {
  using enum NextToken::Form;
  if (wish.form == AllLogits)
    return;
  onnx::ModelProto &model = file.editProto();
  onnx::GraphProto &graph = *model.mutable_graph();
  checkLogits(graph);
  std::string logits = graph.output(0).name(), result = "next_token";
  if (wish.form == Logits) {
    result = logits;
    renameTensor(graph, result, logits += " (all positions)");
  } else {
    checkUnused(graph, result);
  }
  const onnx::FunctionProto &function = *model.add_functions() =
      parseFunction(std::array{kLogits, kGreedy, kSample}[static_cast<int>(wish.form) - 1]);
  onnx::OperatorSetIdProto &opset = *model.add_opset_import();
  opset.set_domain(kDomain);
  opset.set_version(1);

  onnx::NodeProto node;
  node.set_name("next_token");
  node.set_domain(kDomain);
  node.set_op_type(function.name());
  node.add_input(skipPadding(model, logits));
  node.add_output(result);
  for (const std::string &name : llvm::drop_begin(function.input())) {
    checkUnused(graph, name);
    onnx::ValueInfoProto &input = *graph.add_input();
    input.set_name(name);
    input.mutable_type()->mutable_tensor_type()->set_elem_type(onnx::TensorProto::FLOAT);
    input.mutable_type()->mutable_tensor_type()->mutable_shape();
    node.add_input(name);
  }
  if (wish.form == Sample)
    *node.add_attribute() =
        onnx::MakeAttribute("top_k", std::vector{wish.topK > 0 ? wish.topK : kMaxExtent});
  *graph.add_node() = std::move(node);
  graph.mutable_output(0)->Clear();
  graph.mutable_output(0)->set_name(result);
}

} // namespace vkmlc
