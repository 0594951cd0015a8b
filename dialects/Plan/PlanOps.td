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
  dag portArguments = (ins I64Attr:$index, StrAttr:$tensorName, TypeAttrOf<NN_Tensor>:$tensorType);
}

def Plan_InputOp : Plan_PortOp<"input"> {
  let summary = "The caller's row-major buffer for an input of the model";
  let arguments = portArguments;
  let assemblyFormat = "$index $tensorName $tensorType attr-dict";
}

def Plan_OutputOp : Plan_PortOp<"output"> {
  let summary = "The caller's row-major buffer for an output of the model";
  let description = [{
    An output that `feeds` an input is state. If it also `grows`, it starts each run with that
    input's elements in place, and that axis is its slowest.
  }];
  let arguments = !con(portArguments,
                       (ins OptionalAttr<I64Attr>:$feeds, OptionalAttr<I64Attr>:$growthAxis));
  let assemblyFormat = [{
    $index $tensorName $tensorType (`feeds` $feeds^)? (`grows` $growthAxis^)? attr-dict
  }];
}

def Plan_AllocOp : Plan_BufferOp<"alloc"> {
  let summary = "Bytes of the arena, in use from the first dispatch that touches them to the last";
  let description = [{
    The arena is a list of slots, which never overlap, and `byteOffset` is within one. So offsets
    are numbers even where sizes are not. Allocs that are `bound_together` are kept close, for
    kernels that reach several through one binding.
  }];
  let arguments = (ins NN_ExprAttr:$byteCount, OptionalAttr<I64Attr>:$byteOffset,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$slot, UnitAttr:$boundTogether);
  let assemblyFormat = [{
    $byteCount (`at` $byteOffset^)? (`slot` $slot^)? (`bound_together` $boundTogether^)? attr-dict
  }];
}

def Plan_WeightOp : Plan_BufferOp<"weight"> {
  let summary = "A constant in the pack, each element at the offset that `layout` gives it";
  let arguments = (ins ElementsAttr:$value, NN_ExprsAttr:$layout, I64Attr:$byteCount,
                       OptionalAttr<I64Attr>:$byteOffset,
                       DefaultValuedOptionalAttr<I64Attr, "0">:$block);
  let assemblyFormat = [{
    $byteCount (`at` $byteOffset^)? (`block` $block^)? `layout` $layout attr-dict $value
  }];
}

def Plan_DispatchOp : Plan_Op<"dispatch",
    [AttrSizedOperandSegments, IsolatedFromAbove, SingleBlock]> {
  let summary = "One launch of a kernel";
  let description = [{
    The body has an argument for each buffer read and yields a tensor for each buffer written.
    `layouts` gives, for each of those in turn, the offset in elements of the element at d0, d1, ...
    With `shares_arena_binding`, one binding reaches all the allocs that it reads.

    ```mlir
    plan.dispatch reads(%x) writes(%y) layouts [d0, d0 + 4] {
    ^bb0(%a: !nn.tensor<[4], f32>):
      %b = nn.elementwise neg %a : !nn.tensor<[4], f32> -> !nn.tensor<[4], f32>
      nn.yield %b : !nn.tensor<[4], f32>
    }
    ```
  }];
  let arguments = (ins Variadic<Plan_Buffer>:$reads, Variadic<Plan_Buffer>:$writes,
                       NN_ExprsAttr:$layouts, UnitAttr:$sharesArenaBinding);
  let regions = (region SizedRegion<1>:$region);
  let assemblyFormat = [{
    `reads` `(` $reads `)` `writes` `(` $writes `)` `layouts` $layouts
    (`shares_arena_binding` $sharesArenaBinding^)? attr-dict-with-keyword $region
  }];
  let hasRegionVerifier = 1;
}

def Plan_BarrierOp : Plan_Op<"barrier"> {
  let summary = "Earlier dispatches finish, and their writes become visible, before later ones start";
  let assemblyFormat = "attr-dict";
}
