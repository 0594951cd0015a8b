include "dialects/NN/NNBase.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

class NN_Op<string mnemonic, list<Trait> traits = []> : Op<NN_Dialect, mnemonic, traits # [Pure]>;

class NN_PrimitiveOp<string mnemonic, string operandsFormat>
    : NN_Op<mnemonic, [DeclareOpInterfaceMethods<NN_Primitive>]> {
  let results = (outs NN_Tensor:$result);
  let assemblyFormat = operandsFormat # " attr-dict `:` type(operands) `->` qualified(type($result))";
}

//===- Values known at compile time ---------------------------------------===//

def NN_ConstantOp : NN_Op<"constant", [
    TypesMatchWith<"result has the value's type", "value", "result",
                   "::vkmlc::nn::typeOfConstant($_self)">]> {
  let summary = "A tensor of known elements; a large one is a resource blob";
  let arguments = (ins ElementsAttr:$value);
  let results = (outs NN_Tensor:$result);
  let assemblyFormat = "attr-dict $value";
}

def NN_SizesOp : NN_PrimitiveOp<"sizes", ""> {
  let summary = "A small integer tensor whose elements are size expressions";
  let arguments = (ins NN_ExprsAttr:$values);
  let assemblyFormat = "$values attr-dict `:` qualified(type($result))";
}

def NN_IotaOp : NN_PrimitiveOp<"iota", ""> {
  let summary = "A tensor of whole numbers that follow from their coordinates, and take no memory";
  let description = "`%positions = nn.iota past + d0 : !nn.tensor<[length], i64>`";
  let arguments = (ins NN_ExprAttr:$value);
  let assemblyFormat = "`` $value attr-dict `:` qualified(type($result))";
}

//===- Views: they compute nothing, and fold into their readers' loads ----===//

def NN_ReshapeOp : NN_PrimitiveOp<"reshape", "$source"> {
  let summary = "The same elements in the same row-major order";
  let description = "Where the sizes do not show that the numbers of elements agree, a guard does.";
  let arguments = (ins NN_Tensor:$source);
}

def NN_TransposeOp : NN_PrimitiveOp<"transpose", "$source $permutation"> {
  let summary = "Axis i of the result is axis `permutation[i]` of the source";
  let arguments = (ins NN_Tensor:$source, DenseI64ArrayAttr:$permutation);
}

def NN_BroadcastOp : NN_PrimitiveOp<"broadcast", "$source"> {
  let summary = "Stretches axes of length 1";
  let arguments = (ins NN_Tensor:$source);
}

def NN_ViewOp : NN_PrimitiveOp<"view", "$source $map (`fill` $fill^)?"> {
  let summary = "Reads the source through an index map";
  let description = [{
    `map` gives the source's index from the result's coordinates d0, d1, ... It covers slices,
    padding, tiling and pooling windows. It may leave the source only if there is a `fill`, a
    tensor of rank 0 that is read in that case.

    ```mlir
    %padded = nn.view %x [d0 - 1] fill %zero
        : !nn.tensor<[4], f32>, !nn.tensor<[], f32> -> !nn.tensor<[6], f32>
    ```
  }];
  let arguments = (ins NN_Tensor:$source, NN_ExprsAttr:$map, Optional<NN_Tensor>:$fill);
}

def NN_GatherOp : NN_PrimitiveOp<"gather", "$source `,` $indices `axis` $axis"> {
  let summary = "Replaces `axis` with the axes of `indices`";
  let description = [{
    A negative index counts from the end. One still out of range is clamped, and fails the run if
    the op has an `nn.failure`.
  }];
  let arguments = (ins NN_Tensor:$source, NN_Tensor:$indices, I64Attr:$axis);
}

def NN_ConcatOp : NN_PrimitiveOp<"concat", "$parts `axis` $axis"> {
  let summary = "Joins tensors along `axis`";
  let arguments = (ins Variadic<NN_Tensor>:$parts, I64Attr:$axis);
}

def NN_AppendOp : NN_PrimitiveOp<"append", "$past `,` $fresh `at` $starts `axis` $axis"> {
  let summary = "`past`, with `fresh` written along `axis` from a position that data decides";
  let description = [{
    `starts` holds int32 positions. Its axes of length 1 stretch, and `axis` is one. A position is
    clamped so that `fresh` fits and leaves no gap before it. The result is at least as long as
    `past`, and longer by at most the length of `fresh`; what neither gives is zero.
    `place-states` keeps only those that can work in the memory of `past`.
  }];
  let arguments = (ins NN_Tensor:$past, NN_Tensor:$fresh, NN_Tensor:$starts, I64Attr:$axis);
}

//===- Computation --------------------------------------------------------===//

def NN_ElementwiseOp : NN_PrimitiveOp<"elementwise", "`` $function $inputs"> {
  let summary = "A function of corresponding elements";
  let description = "The inputs have one rank, and their axes of length 1 stretch.";
  let arguments = (ins NN_FunctionAttr:$function, Variadic<NN_Tensor>:$inputs);
}

def NN_ReduceOp : NN_PrimitiveOp<"reduce", "`` $combiner $source $axes"> {
  let summary = "Removes `axes`, combining their elements by add, mul, min or max";
  let arguments = (ins NN_FunctionAttr:$combiner, NN_Tensor:$source, DenseI64ArrayAttr:$axes);
}

def NN_SoftmaxOp : NN_PrimitiveOp<"softmax", "$source $axes (`or_zeros` $orZeros^)?"> {
  let summary = "Softmax over `axes` taken together";
  let description = "With `or_zeros`, a row that would be NaN, as one of all -inf is, is zeros.";
  let arguments = (ins NN_Tensor:$source, DenseI64ArrayAttr:$axes, UnitAttr:$orZeros);
}

def NN_ContractOp : NN_PrimitiveOp<"contract", "$equation $lhs `,` $rhs"> {
  let summary = "A matmul or any other contraction of two tensors, in Einstein's notation";
  let description = [{
    Each letter stands at most once in each of the three lists, and in at least two of them.

    ```mlir
    %y = nn.contract "mk,nk->mn" %x, %w
        : !nn.tensor<[2, 3], f32>, !nn.tensor<[5, 3], f32> -> !nn.tensor<[2, 5], f32>
    ```
  }];
  let arguments = (ins StrAttr:$equation, NN_Tensor:$lhs, NN_Tensor:$rhs);
  let extraClassDeclaration = [{
    /// The letters of the left operand, the right operand and the result.
    using Labels = std::array<std::string, 3>;
    Labels getLabels();
    static std::string formatEquation(const Labels &labels);
  }];
}

def NN_ConvOp : NN_PrimitiveOp<"conv",
    "$input `,` $filter `strides` $strides `dilations` $dilations `pads` $pads `groups` $groups"> {
  let summary = "Convolution over any number of spatial axes, with no bias";
  let description = [{
    The axes are ONNX's: the input is batch, channel, space, and the filter is output channel,
    input channel within the group, window. `pads` lists all leading pads, then all trailing ones.
  }];
  let arguments = (ins NN_Tensor:$input, NN_Tensor:$filter, DenseI64ArrayAttr:$strides,
                       DenseI64ArrayAttr:$dilations, NN_ExprsAttr:$pads, I64Attr:$groups);
}

def NN_TransformOp : NN_PrimitiveOp<"transform",
    "$source $axes `by` $matrix `rows` $rows `step` $step"> {
  let summary = "Multiplies windows by a small matrix, along each of `axes` in turn";
  let description = [{
    `matrix` is row-major, and a window is as long as its rows. Windows start `step` apart, and each
    gives `rows` elements of the result.

    ```mlir
    %sumsAndDifferences = nn.transform %x [0] by [1.0, 1.0, 1.0, -1.0] rows 2 step 2
        : !nn.tensor<[8], f32> -> !nn.tensor<[8], f32>
    ```
  }];
  let arguments = (ins NN_Tensor:$source, DenseI64ArrayAttr:$axes, DenseF32ArrayAttr:$matrix,
                       I64Attr:$rows, I64Attr:$step);
  let extraClassDeclaration = [{
    int64_t getWindow() { return static_cast<int64_t>(getMatrix().size() / getRows()); }
    /// Where the window starts that gives the element at `position`.
    Expr getWindowStart(const Expr &position) {
      return floorDiv(position, static_cast<int64_t>(getRows())) * static_cast<int64_t>(getStep());
    }
  }];
}

//===- Searches: data decides where each element looks, or for how long ----===//

def NN_MergeOp : NN_PrimitiveOp<"merge",
    "$order `,` $keys `axis` $axis `run` $run `kept` $kept (`descending` $descending^)?"> {
  let summary = "One round of a stable merge sort";
  let description = [{
    `order` holds int32 positions of `keys` along `axis`, in runs of `run` that are each sorted by
    key; the last run may be short. The result has the first `kept` of each pair of runs, merged.
    NaN is the largest key. Other axes of `order` stretch if their length is 1.

    ```mlir
    %sorted = nn.merge %halves, %x axis 0 run 4 kept 8
        : !nn.tensor<[8], i32>, !nn.tensor<[8], f32> -> !nn.tensor<[8], i32>
    ```
  }];
  let arguments = (ins NN_Tensor:$order, NN_Tensor:$keys, I64Attr:$axis, NN_ExprAttr:$run,
                       NN_ExprAttr:$kept, UnitAttr:$descending);
}

def NN_ScatterOp : NN_PrimitiveOp<"scatter",
    "`` $combiner $base `,` $updates `,` $targets `axis` $axis"> {
  let summary = "Combines each update, in order, into the element of `base` that is its target";
  let description = [{
    `targets` holds int32 positions along `axis`, in ascending order; those outside `base` are
    ignored. Its other axes stretch if their length is 1. With `copy`, the last update wins.
  }];
  let arguments = (ins NN_FunctionAttr:$combiner, NN_Tensor:$base, NN_Tensor:$updates,
                       NN_Tensor:$targets, I64Attr:$axis);
}

def NN_InvertOp : NN_PrimitiveOp<"invert", "$targets `axis` $axis"> {
  let summary = "For each position along `axis`, the last of the int32 `targets` that holds it";
  let description = [{
    Where none does, the element may be any number, so a reader checks it against the targets. That
    spares clearing the result first.

    ```mlir
    %writers = nn.invert %targets axis 0 : !nn.tensor<[3], i32> -> !nn.tensor<[100], i32>
    ```
  }];
  let arguments = (ins NN_Tensor:$targets, I64Attr:$axis);
}

def NN_AlignOp : NN_PrimitiveOp<"align", "`` $combiner $source `,` $boxes"> {
  let summary = "Combines, by add or max, the weighted corners of bilinear samples in each bin";
  let description = [{
    `source` is images, channels, rows and columns, and the result regions, channels and a grid of
    bins. A region is a row of `boxes`: its image, and then as x and y its corner, the size of a bin,
    and the samples in a bin, which are at least half a pixel apart. A sample up to a pixel outside
    the image is on its edge. One further out is zero, as is a bin with none.
  }];
  let arguments = (ins NN_FunctionAttr:$combiner, NN_Tensor:$source, NN_Tensor:$boxes);
}

def NN_RecurOp : NN_PrimitiveOp<"recur", "$cell $terms `,` $weights `,` $initial"> {
  let summary = "The states after each step of a recurrent layer";
  let description = [{
    `cell` is one of `kCells`. `terms` is what the input adds to the gates, as steps, directions,
    batch and gates times units. `weights` is directions, gates times units, and units; one more on
    that last axis is a bias. `initial` is states, directions, batch and units, and the result has
    the steps before those. Gates and states are in ONNX's order.
  }];
  let arguments = (ins StrAttr:$cell, NN_Tensor:$terms, NN_Tensor:$weights, NN_Tensor:$initial);
}

def NN_SuppressOp : NN_PrimitiveOp<"suppress", "$scores `,` $corners `,` $limits `kept` $kept"> {
  let summary = "Greedy non-maximum suppression, for each image and class";
  let description = [{
    `scores` is images, classes and boxes; a NaN is never picked, and of equal ones the first is.
    `corners` has each image's boxes as two least and two greatest coordinates. `limits` has the
    greatest overlap that is allowed, and the most picks. The last axis of the int32 result starts
    with `kept` picks, padded with the number of boxes. One element for each box follows, as room to
    work in; those mean nothing.
  }];
  let arguments = (ins NN_Tensor:$scores, NN_Tensor:$corners, NN_Tensor:$limits, NN_ExprAttr:$kept);
}

//===- Steps: what the host does between kernels --------------------------===//
// They set symbols of their own. `split-segments` takes them out of the graph.

def NN_CheckOp : Op<NN_Dialect, "check"> {
  let summary = "Guards that are tested only where a run gets this far";
  let arguments = (ins TypedArrayAttrBase<NN_GuardAttr, "guards">:$guards);
  let assemblyFormat = "$guards attr-dict";
}

def NN_ReadbackOp : Op<NN_Dialect, "readback"> {
  let summary = "Reads sizes back from the device: each symbol gets an element of a list of int32";
  let description = "A `count` is sure to be in its symbol's range, so the host need not see it.";
  let arguments = (ins NN_Tensor:$source, NN_ExprsAttr:$symbols, UnitAttr:$isCount);
  let assemblyFormat =
      "(`count` $isCount^)? $source `into` $symbols attr-dict `:` qualified(type($source))";
  let hasVerifier = 1;
}

def NN_IfOp : Op<NN_Dialect, "if", [SingleBlock]> {
  let summary = "Runs the first region if `holds` is 0 or more, and else the second";
  let description = "Where a result's size is not the yielded one, it is a symbol that takes that.";
  let arguments = (ins NN_ExprAttr:$holds);
  let results = (outs Variadic<NN_Tensor>:$results);
  let regions = (region SizedRegion<1>:$thenRegion, SizedRegion<1>:$elseRegion);
  let assemblyFormat =
      "`` $holds (`->` type($results)^)? attr-dict-with-keyword $thenRegion `else` $elseRegion";
  let hasRegionVerifier = 1;
}

def NN_LoopOp : Op<NN_Dialect, "loop", [SingleBlock]> {
  let summary = "Runs its body while `holds` is 0 or more, with the symbol `step` counting from 0";
  let description = [{
    The body's arguments start as the operands, and then are the first values that it yields. Those
    are the first results too. Each other result stacks what the steps yield for it on a new first
    axis. Where such a size is not that of the value that it gets, it is a symbol that takes that.
  }];
  let arguments = (ins NN_ExprAttr:$step, NN_ExprAttr:$holds, Variadic<NN_Tensor>:$initial);
  let results = (outs Variadic<NN_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `` $step `while` `` $holds `(` $initial `)` `:` functional-type($initial, $results)
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def NN_SeedOp : NN_Op<"seed"> {
  let summary = "Four uint32 that differ from run to run, for random numbers to follow from";
  let results = (outs NN_Tensor:$result);
  let assemblyFormat = "attr-dict `:` qualified(type($result))";
}

//===- Fusion -------------------------------------------------------------===//

def NN_FusedOp : NN_Op<"fused", [IsolatedFromAbove, SingleBlock]> {
  let summary = "The ops of one kernel";
  let description = [{
    Only the operands and results lie in memory. The body's reductions have one of the forms that
    `KernelForm` lists. All results have one shape, unless they say where they are `nn.stored_at`.
  }];
  let arguments = (ins Variadic<NN_Tensor>:$inputs);
  let results = (outs Variadic<NN_Tensor>:$results);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = "$inputs attr-dict `:` functional-type($inputs, $results) $region";
  let hasRegionVerifier = 1;
}

def NN_YieldOp : NN_Op<"yield", [Terminator]> {
  let summary = "The results of a kernel, a branch or a step of a loop";
  let arguments = (ins Variadic<NN_Tensor>:$values);
  let assemblyFormat = "$values attr-dict `:` type($values)";
}
