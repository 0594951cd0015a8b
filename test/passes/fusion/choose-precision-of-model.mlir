// RUN: vkmlc-opt %s --choose-precision='follow-model keep=kept' \
// RUN:   | FileCheck %s --implicit-check-not=nn.fp16 --implicit-check-not=nn.operand_type

!x = !nn.tensor<[32, 32], f32>
!h = !nn.tensor<[32, 32], f16>
!rows = !nn.tensor<[32], f32>
#half = loc(fused<f16>["half"("Op")])
#single = loc("single"("Op"))

// CHECK-LABEL: func @only_float16_nodes_are_rounded
// CHECK:         nn.contract "mk,kn->mn" %arg0, %arg0 {nn.fp16, nn.operand_type = f16}
// CHECK-NEXT:    nn.elementwise tanh {{.*}} {nn.fp16}
func.func @only_float16_nodes_are_rounded(%x: !x) -> !x {
  %p = nn.contract "mk,kn->mn" %x, %x : !x, !x -> !x loc(#half)
  %t = nn.elementwise tanh %p : !x -> !x loc(#half)
  %q = nn.contract "mk,kn->mn" %t, %t : !x, !x -> !x loc(#single)
  %y = nn.elementwise neg %q : !x -> !x loc(#single)
  return %y : !x
}

// CHECK-LABEL: func @an_op_of_several_nodes_needs_them_all
// CHECK:         nn.elementwise neg {{.*}} {nn.fp16}
func.func @an_op_of_several_nodes_needs_them_all(%x: !x) -> !x {
  %a = nn.elementwise neg %x : !x -> !x loc(fused[#half, fused<f16>["other"("Op")]])
  %y = nn.elementwise abs %a : !x -> !x loc(fused[#half, #single])
  return %y : !x
}

// CHECK-LABEL: func @squares_sums_and_kept_nodes_stay
func.func @squares_sums_and_kept_nodes_stay(%x: !x) -> (!rows, !x) {
  %squares = nn.elementwise mul %x, %x : !x, !x -> !x loc(#half)
  %sums = nn.reduce add %squares [1] : !x -> !rows loc(#half)
  %p = nn.contract "mk,kn->mn" %x, %x : !x, !x -> !x loc(fused<f16>["kept"("MatMul")])
  return %sums, %p : !rows, !x
}

// CHECK-LABEL: func @the_models_own_cast_still_rounds
// CHECK:         %[[H:.+]] = nn.elementwise cast %arg0 {nn.fp16}
// CHECK-NEXT:    nn.elementwise cast %[[H]] :
func.func @the_models_own_cast_still_rounds(%x: !x) -> !x {
  %h = nn.elementwise cast %x : !x -> !h loc(#half)
  %y = nn.elementwise cast %h : !h -> !x loc(#single)
  return %y : !x
}
