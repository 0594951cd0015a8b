// The operators of ai.onnx.ml that prepare features.

#include "compiler/Import/Operators/Features.h"

#include "compiler/Import/Operators/Families.h"
#include "compiler/Import/Operators/Gathers.h"
#include "compiler/Import/Operators/Reductions.h"

using namespace mlir;

namespace vkmlc {
namespace {

using enum Function;
using enum ElementType;

/// One value for all features of `x`, or one for each.
template <typename List>
Tensor perFeature(const Tensor &x, StringRef name, const List &values) {
  const Tensor list = Tensor::list(x.node(), values, x.type());
  if (values.size() == 1)
    return list.reshape({});
  return {x.node(), x.node().requireShape(name, list, {x.rank() == 0 ? 1 : x.shape().back()})};
}

/// Here NaN equals NaN, since it is how a table names a missing value.
Tensor isSame(const Tensor &a, const Tensor &b) {
  return isFloat(a.type()) ? isEqual(a, b) | (a.apply(IsNan) & b.apply(IsNan)) : isEqual(a, b);
}

Results importArrayFeatureExtractor(Node &node) {
  const Tensor x = nn::rankOf(node.input(0)) < 2 ? readSamples(node) : Tensor::input(node, 0);
  const Tensor indices = Tensor::input(node, 1);
  return gatherChecked(node, x, indices.reshape({product(indices.shape())}), x.rank() - 1,
                       /*allowsNegative=*/false);
}

Results importBinarizer(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  return {(node.real("threshold") < x.widen()).cast(x.type())};
}

/// Each input is cropped or padded to its stated number of features.
Results importFeatureVectorizer(Node &node) {
  const Extents widths = node.integers("inputdimensions");
  if (widths.size() != node.allInputs().size())
    refuse("its inputdimensions need one number for each input");
  SmallVector<Value> parts;
  for (auto [position, width] : llvm::enumerate(widths)) {
    const Tensor x = Tensor::input(node, position).cast(F32);
    const ArrayRef<Expr> shape = x.shape();
    const size_t batchRank = x.rank() < 2 ? 0 : 1;
    const Shape rows = {product(shape.take_front(batchRank)), product(shape.drop_front(batchRank))};
    parts.push_back(x.reshape(rows).withLength(1, width));
  }
  return node.concat(parts, 1);
}

Results importImputer(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (isFloat(x.type()))
    return {where(isSame(x, x.scalar(node.real("replaced_value_float"))),
                  perFeature(x, "imputed_value_floats", node.reals("imputed_value_floats")), x)};
  const Tensor replaced(node, node.sizes({node.integer("replaced_value_int64")}, {}));
  return {where(isEqual(x.cast(I64), replaced),
                perFeature(x, "imputed_value_int64s", node.integers("imputed_value_int64s")), x)};
}

/// The keys or the values of a LabelEncoder, from whichever attribute holds them.
Tensor readColumn(Node &node, const std::string &stem) {
  if (node.has(stem + "_tensor"))
    return {node, node.constant(node.tensor(stem + "_tensor"))};
  if (node.has(stem + "_floats"))
    return Tensor::list(node, node.reals(stem + "_floats"), F32);
  if (node.has(stem + "_int64s"))
    return Tensor::list(node, node.integers(stem + "_int64s"), I64);
  throw Refusal("its " + stem + " must be numbers", "map strings to numbers outside the model");
}

/// Of equal keys, the last one counts.
Results importLabelEncoder(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  const Tensor keys = readColumn(node, "keys"), values = readColumn(node, "values");
  if (keys.rank() != 1 || keys.shape() != values.shape() || keys.shape()[0] == 0)
    refuse("its keys and its values must be lists of one length, and not empty");
  const Value fallback = node.has("default_tensor") ? node.constant(node.tensor("default_tensor"))
                         : isFloat(values.type())   ? values.scalar(node.real("default_float"))
                                                  : node.sizes({node.integer("default_int64")}, {});
  const Tensor places = Tensor::iota(node, Expr::coordinate(0), keys.shape());
  const Tensor found = where(isSame(x.unsqueeze(x.rank()), keys), places, -1).reduce(Max, x.rank());
  return {where(found < 0, Tensor(node, fallback).reshape({}).cast(values.type()),
                values.gather(found))};
}

Results importNormalizer(Node &node) {
  const Tensor x = Tensor::input(node, 0).cast(F32);
  if (x.rank() != 1 && x.rank() != 2)
    refuse("its input must have rank 1 or 2");
  auto overRows = [&](Function combiner, const Tensor &terms) {
    return Tensor(node, reduceKeepingAxes(node, combiner, terms, x.rank() - 1));
  };
  const StringRef kind = node.choice("norm", {"MAX", "L1", "L2"});
  const Tensor norm = kind == "MAX"  ? overRows(Max, x)
                      : kind == "L1" ? overRows(Add, x.apply(Abs))
                                     : overRows(Add, x * x).apply(Sqrt);
  return {x / where(isEqual(norm, 0), 1, norm)};
}

Results importOneHotEncoder(Node &node) {
  const Tensor x = Tensor::input(node, 0).cast(I64);
  if (!node.flag("zeros"))
    throw Refusal("a kernel cannot fail on an unknown category", "give the node zeros=1");
  const Tensor categories = Tensor::list(node, readClassLabels(node, "cats_int64s"), I64);
  return {isEqual(x.unsqueeze(x.rank()), categories).cast(F32)};
}

Results importScaler(Node &node) {
  const Tensor x = Tensor::input(node, 0).widen();
  const Tensor centred = x - perFeature(x, "offset", node.reals("offset"));
  return {(centred * perFeature(x, "scale", node.reals("scale"))).cast(F32)};
}

constexpr Importer kImporters[] = {
    {"ai.onnx.ml.ArrayFeatureExtractor", importArrayFeatureExtractor},
    {"ai.onnx.ml.Binarizer", importBinarizer},
    {"ai.onnx.ml.FeatureVectorizer", importFeatureVectorizer},
    {"ai.onnx.ml.Imputer", importImputer},
    {"ai.onnx.ml.LabelEncoder", importLabelEncoder, "Each element is compared with every key"},
    {"ai.onnx.ml.Normalizer", importNormalizer},
    {"ai.onnx.ml.OneHotEncoder", importOneHotEncoder, "`zeros` is 1"},
    {"ai.onnx.ml.Scaler", importScaler},
};

} // namespace

Tensor readSamples(Node &node) {
  const Tensor x = Tensor::input(node, 0);
  if (x.rank() != 1 && x.rank() != 2)
    refuse("its input must have rank 1 or 2");
  return x.unsqueeze(0, 2 - x.rank());
}

Extents readClassLabels(Node &node, StringRef attribute) {
  if (node.integers(attribute).empty())
    throw Refusal("it needs integers in " + attribute.str(),
                  "map strings to numbers outside the model");
  return node.integers(attribute);
}

ArrayRef<Importer> featureImporters() { return kImporters; }

} // namespace vkmlc
