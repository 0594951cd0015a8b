// RUN: vkmlc-opt %s --choose-layouts=fp16-dots | FileCheck %s --check-prefixes=CHECK,FP16
// RUN: vkmlc-opt %s --choose-layouts=int8-dots | FileCheck %s --check-prefixes=CHECK,INT8

!square = !nn.tensor<[32, 32], f32>
!row = !nn.tensor<[1, 32], f32>
!whole = !nn.tensor<[32, 32], i32>

// CHECK-LABEL: func @fp16_operands
// FP16:          nn.layout = #nn<exprs[d0 + 32*d1]>
// INT8:          nn.layout = {{.*}} mod(d1, 8)
func.func @fp16_operands(%x: !square) -> !square {
  %w = nn.constant dense<1.0> : tensor<32x32xf32>
  %y = nn.contract "ik,kj->ij" %x, %w {nn.operand_type = f16} : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @int8_operands
// FP16:          nn.layout = {{.*}} mod(d1, 8)
// INT8:          nn.layout = #nn<exprs[d0 + 32*d1]>
func.func @int8_operands(%x: !whole) -> !whole {
  %w = nn.constant dense<1> : tensor<32x32xi32>
  %y = nn.contract "ik,kj->ij" %x, %w {nn.operand_type = i8} : !whole, !whole -> !whole
  return %y : !whole
}

// CHECK-LABEL: func @fp32_keeps_its_blocks
// CHECK:         nn.layout = {{.*}} mod(d1, 8)
func.func @fp32_keeps_its_blocks(%x: !square) -> !square {
  %w = nn.constant dense<1.0> : tensor<32x32xf32>
  %y = nn.contract "ik,kj->ij" %x, %w : !square, !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @one_row_takes_no_matrices
// CHECK:         nn.layout = {{.*}} mod(d1, 8)
func.func @one_row_takes_no_matrices(%x: !row) -> !row {
  %w = nn.constant dense<1.0> : tensor<32x32xf32>
  %y = nn.contract "ik,kj->ij" %x, %w {nn.operand_type = f16} : !row, !square -> !row
  return %y : !row
}
