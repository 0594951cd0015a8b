include "dialects/NN/NNBase.td"
include "mlir/Interfaces/InferTypeOpInterface.td"

def Plan_Dialect : Dialect {
  let name = "plan";
  let cppNamespace = "::vkmlc::plan";
  let summary = "Buffers, and the dispatches and barriers that work on them, in order";
  let dependentDialects = ["::vkmlc::nn::NNDialect"];
  let useDefaultTypePrinterParser = 1;
}

def Plan_Buffer : TypeDef<Plan_Dialect, "Buffer"> {
  let mnemonic = "buffer";
  let summary = "buffer";
}

class Plan_Op<string mnemonic, list<Trait> traits = []> : Op<Plan_Dialect, mnemonic, traits>;

class Plan_BufferOp<string mnemonic> : Plan_Op<mnemonic> {
  let results = (outs Plan_Buffer:$result);
}

class Plan_PortOp<string mnemonic> : Plan_BufferOp<mnemonic> {
  // If it is `carried`, the buffer of that number lies between segments, and is not the caller's.
  dag portArguments = (ins I64Attr:$index, StrAttr:$tensorName, TypeAttrOf<NN_Tensor>:$tensorType,
                           UnitAttr:$carried);
}

def Plan_InputOp : Plan_PortOp<"input"> {
  let summary = "The caller's row-major buffer for an input of the model";
  let arguments = portArguments;
  let assemblyFormat = "(`carried` $carried^)? $index $tensorName $tensorType attr-dict";
}

def Plan_OutputOp : Plan_PortOp<"output"> {
  let summary = "The caller's row-major buffer for an output of the model";
  let description = [{
    An output that `feeds` an input is state. If it `grows`, as a KV cache does, or `overwrites`, it is
    that input's buffer too. A growth axis is the slowest. The segment starts with the elements that
    the buffer `holds` in place.
  }];
  let arguments = !con(portArguments,
                       (ins OptionalAttr<I64Attr>:$feeds, OptionalAttr<I64Attr>:$growthAxis,
         UnitAttr:$overwrites, OptionalAttr<TypeAttrOf<NN_Tensor>>:$holds));
  let assemblyFormat = [{
    (`carried` $carried^)? $index $tensorName $tensorType (`feeds` $feeds^)?
    (`grows` $growthAxis^)?
    (`overwrites` $overwrites^)? (`holds` $holds^)? attr-dict
  }];
  let extraClassDeclaration = [{
    bool isInPlace() { return getGrowthAxis() || getOverwrites(); }
  }];
}

def Plan_AllocOp : Plan_BufferOp<"alloc"> {
  let summary = "Bytes of the arena, in use from the first dispatch that touches them to the last";
  let description = [{
    The arena is a list of slots, which never overlap, and `byteOffset` is within one. So offsets
    are numbers even where sizes are not. Allocs that are `bound_together` are kept close, for
    kernels that reach several through one binding. An `fp16` one holds its floats in 16 bits.
  }];
  let arguments = (ins NN_ExprAttr:$byteCount, OptionalAttr<I64Attr>:$byteOffset,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$slot, UnitAttr:$boundTogether,
                       UnitAttr:$fp16);
  let assemblyFormat = [{
    (`fp16` $fp16^)? $byteCount (`at` $byteOffset^)? (`slot` $slot^)?
    (`bound_together` $boundTogether^)? attr-dict
  }];
}

// As NN_ExprsAttr, whose reference cannot be optional.
def Plan_LayoutAttr : Attr<NN_ExprsAttr.predicate, NN_ExprsAttr.summary> {
  let storageType = NN_ExprsAttr.storageType;
  let returnType = "::vkmlc::Shape";
  let convertFromStorage = "$_self.getValue()";
}

def Plan_WeightOp : Plan_BufferOp<"weight"> {
  let summary = "Bytes that live as long as the model, and that all of its runs share";
  let description = [{
    A stored weight is a constant in the pack, each element at the offset that `layout` gives it.
    A `prepared` one is written by the function `@load`, which runs once when the variant is loaded;
    ops with the same number stand for the same weight. The weights that a dispatch reads share one
    binding, but for those that are large or have their `own_binding`.
  }];
  let arguments = (ins OptionalAttr<ElementsAttr>:$value, OptionalAttr<Plan_LayoutAttr>:$layout,
                       I64Attr:$byteCount, OptionalAttr<I64Attr>:$byteOffset,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$block, UnitAttr:$fp16,
                       OptionalAttr<I64Attr>:$prepared, UnitAttr:$ownBinding);
  let builders = [OpBuilder<(ins "int64_t":$byteCount, "bool":$fp16), [{
    build($_builder, $_state, nullptr, nullptr, byteCount, nullptr, 0, fp16, nullptr);
  }]>];
  let assemblyFormat = [{
    (`fp16` $fp16^)? $byteCount (`at` $byteOffset^)? (`block` $block^)? (`prepared` $prepared^)?
    (`own_binding` $ownBinding^)? (`layout` $layout^ $value)? attr-dict
  }];
  let hasVerifier = 1;
}

def Plan_DispatchOp : Plan_Op<"dispatch",
    [AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock]> {
  let summary = "One kernel on its buffers";
  let description = [{
    The body has an argument for each buffer read and yields a tensor for each buffer written.
    `layouts` gives, for each of those in turn, the offset in elements of the element at d0, d1, ...
    With `shares_arena_binding`, one binding reaches all the allocs that it reads. One that
    `overlaps` may run at the same time as the one before it, so their allocs share no bytes.

    ```mlir
    plan.dispatch reads(%x) writes(%y) layouts [d0, d0 + 4] {
    ^bb0(%a: !nn.tensor<[4], f32>):
      %b = nn.elementwise neg %a : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
      nn.yield %b : !nn.tensor<[4], f32>
    }
    ```
  }];
  let arguments = (ins Variadic<Plan_Buffer>:$reads, Variadic<Plan_Buffer>:$writes,
                       NN_ExprsAttr:$layouts, UnitAttr:$sharesArenaBinding, UnitAttr:$overlaps);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `reads` `(` $reads `)` `writes` `(` $writes `)` `layouts` $layouts
    (`shares_arena_binding` $sharesArenaBinding^)? (`overlaps` $overlaps^)?
    attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Plan_BarrierOp : Plan_Op<"barrier"> {
  let summary = "Earlier dispatches finish, and their writes become visible, before later ones start";
  let assemblyFormat = "attr-dict";
}

//===- Steps: the order in which the host runs a model's segments ---------===//

def Plan_RunOp : Plan_Op<"run"> {
  let summary = "Checks a segment's guards and does its dispatches";
  let arguments = (ins FlatSymbolRefAttr:$segment);
  let assemblyFormat = "$segment attr-dict";
}

def Plan_ReadbackOp : Plan_Op<"readback"> {
  let summary = "Waits for the device, and gives the symbols the elements of a carried buffer";
  let description = "For a symbol among the segments' `nn.counts`, it is a copy on the device.";
  let arguments = (ins I64Attr:$buffer, NN_ExprsAttr:$symbols);
  let assemblyFormat = "$buffer `into` $symbols attr-dict";
}

def Plan_AssignOp : Plan_Op<"assign"> {
  let summary = "Gives the symbols the values, all at once";
  let arguments = (ins NN_ExprsAttr:$symbols, NN_ExprsAttr:$values);
  let assemblyFormat = "$symbols `=` $values attr-dict";
}

def Plan_CopyOp : Plan_Op<"copy"> {
  let summary = "Copies the start of one carried buffer into another";
  let arguments = (ins I64Attr:$source, I64Attr:$target, NN_ExprAttr:$byteOffset,
                       NN_ExprAttr:$byteCount);
  let assemblyFormat = "$source `to` $target `at` `` $byteOffset `bytes` `` $byteCount attr-dict";
}

def Plan_LabelOp : Plan_Op<"label"> {
  let summary = "A place to jump to";
  let arguments = (ins I64Attr:$number);
  let assemblyFormat = "$number attr-dict";
}

def Plan_JumpOp : Plan_Op<"jump"> {
  let summary = "Goes on at a label, unless `holds` is 0 or more";
  let arguments = (ins I64Attr:$label, NN_ExprAttr:$holds);
  let assemblyFormat = "$label `unless` `` $holds attr-dict";
}

def Plan_SeedOp : Plan_Op<"seed"> {
  let summary = "Says that the host fills this carried buffer with the run's seed";
  let arguments = (ins I64Attr:$buffer);
  let assemblyFormat = "$buffer attr-dict";
}
