#ifndef VKMLC_NN_BASE
#define VKMLC_NN_BASE

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def NN_Dialect : Dialect {
  let name = "nn";
  let cppNamespace = "::vkmlc::nn";
  let summary = "A network as a few primitives on tensors with symbolic sizes";
  let useDefaultTypePrinterParser = 1;
  let useDefaultAttributePrinterParser = 1;
}

def NN_ExprListParameter : AttrOrTypeParameter<"::vkmlc::Shape", "a list of expressions"> {
  let cppAccessorType = "const ::vkmlc::Shape &";
  let parser = "::vkmlc::nn::parseExprList($_parser)";
  let printer = "$_printer << ::vkmlc::toString($_self, /*isPlain=*/false)";
}

def NN_Tensor : TypeDef<NN_Dialect, "Tensor"> {
  let mnemonic = "tensor";
  let summary = "tensor";
  let description = [{
    Each size is an expression over named symbols, which may carry a range:
    `!nn.tensor<[batch{1 to 8}, 3, floordiv(H + 1, 2)], f32>`.
  }];
  let parameters = (ins NN_ExprListParameter:$shape, "::vkmlc::ElementType":$elementType);
  let hasCustomAssemblyFormat = 1;
  let extraClassDeclaration = [{
    int64_t getRank() const { return getShape().size(); }
    bool isStatic() const { return ::vkmlc::isStatic(getShape()); }
    bool isEmpty() const { return llvm::is_contained(getShape(), Expr(0)); }
    /// These two need a static shape.
    Extents getExtents() const { return toExtents(getShape()); }
    int64_t getElementCount() const { return product(getExtents()); }
    TensorType withShape(const Shape &shape) const {
      return get(getContext(), shape, getElementType());
    }
  }];
}

def NN_ExprsAttr : AttrDef<NN_Dialect, "Exprs"> {
  let mnemonic = "exprs";
  let summary = "a list of expressions";
  let parameters = (ins NN_ExprListParameter:$value);
  let assemblyFormat = "`` $value";
  let returnType = "const ::vkmlc::Shape &";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::vkmlc::nn::ExprsAttr::get($_builder.getContext(), $0)";
}

def NN_ExprParameter : AttrParameter<"::vkmlc::Expr", "an expression"> {
  let cppAccessorType = "const ::vkmlc::Expr &";
  let parser = "::vkmlc::nn::parseExpr($_parser)";
  let printer = "$_printer << $_self.str()";
}

def NN_ExprAttr : AttrDef<NN_Dialect, "Expr"> {
  let mnemonic = "expr";
  let summary = "an expression";
  let parameters = (ins NN_ExprParameter:$value);
  let assemblyFormat = "$value";
  let returnType = "const ::vkmlc::Expr &";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::vkmlc::nn::ExprAttr::get($_builder.getContext(), $0)";
}

def NN_GuardAttr : AttrDef<NN_Dialect, "Guard"> {
  let mnemonic = "guard";
  let summary = "a size that must be 0 or more when the model runs, and the rule in words";
  let parameters = (ins NN_ExprParameter:$holds, "::mlir::StringAttr":$rule);
  let assemblyFormat = "`<` $holds `,` $rule `>`";
}

def NN_FunctionParameter : AttrParameter<"::vkmlc::Function", "a function"> {
  let parser = "::vkmlc::nn::parseFunction($_parser)";
  let printer = "$_printer << ::vkmlc::info($_self).name";
}

def NN_FunctionAttr : AttrDef<NN_Dialect, "Function"> {
  let mnemonic = "function";
  let summary = "a function of single elements";
  let parameters = (ins NN_FunctionParameter:$value);
  let assemblyFormat = "$value";
  let returnType = "::vkmlc::Function";
  let convertFromStorage = "$_self.getValue()";
  let constBuilderCall = "::vkmlc::nn::FunctionAttr::get($_builder.getContext(), $0)";
}

def NN_Primitive : OpInterface<"Primitive"> {
  let cppNamespace = "::vkmlc::nn";
  let description = "An op with one result, whose type follows from a shape rule.";
  let methods = [
    InterfaceMethod<[{
      The type that the operands and attributes give the result, or why they do not fit together.
      What they leave open, such as a reshape's sizes, is taken from the present result type.
    }], "::llvm::Expected<::vkmlc::nn::TensorType>", "inferType">,
  ];
  let verify = "return ::vkmlc::nn::verifyInferredType($_op);";
}

#endif
