// RUN: vkmlc-opt %s --split-sums=compute-units=8 | FileCheck %s --implicit-check-not=nn.view

!rows = !nn.tensor<[32, 2048], f32>
!weights = !nn.tensor<[2048, 128], f32>
!result = !nn.tensor<[32, 128], f32>

// CHECK-LABEL: func @few_results_take_parts_of_the_sum
// CHECK:         nn.view %arg0 [d1, 512*d0 + d2] {{.*}} -> !nn.tensor<[4, 32, 512], f32>
// CHECK-NEXT:    nn.view %arg1 [512*d0 + d2, d1] {{.*}} -> !nn.tensor<[4, 128, 512], f32>
// CHECK-NEXT:    nn.contract "abd,acd->abc" {{.*}} {nn.operand_type = f16} {{.*}} -> !nn.tensor<[4, 32, 128], f32>
// CHECK-NEXT:    nn.reduce add {{.*}} {nn.fp16} {{.*}} -> !nn.tensor<[32, 128], f32>
func.func @few_results_take_parts_of_the_sum(%x: !rows, %w: !weights) -> !result {
  %y = nn.contract "mk,kn->mn" %x, %w {nn.fp16, nn.operand_type = f16} : !rows, !weights -> !result
  return %y : !result
}

// CHECK-LABEL: func @a_convolution_keeps_its_padding_and_layout
// CHECK:         nn.view %arg0 [d1, 32*d0 + d6, d2 + d4 - 1, d3 + d5 - 1] fill
// CHECK-NEXT:    nn.view %arg1 [d1, 32*d0 + d4, d2, d3]
// CHECK-NEXT:    nn.contract {{.*}}1024*d0 + d2 + 256*d3 + 64*d4
// CHECK-NEXT:    nn.reduce add {{.*}}d1 + 256*d2 + 64*d3
!image = !nn.tensor<[1, 64, 4, 4], f32>
!filter = !nn.tensor<[64, 64, 3, 3], f32>
func.func @a_convolution_keeps_its_padding_and_layout(%x: !image, %w: !filter) -> !image {
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 1, 1, 1] groups 1
      {nn.layout = #nn<exprs[d1 + 256*d2 + 64*d3]>} : !image, !filter -> !image
  return %y : !image
}

// CHECK-LABEL: func @a_long_maximum_is_one_of_maxima
// CHECK:         nn.view %arg0 {{.*}} -> !nn.tensor<[8, 2, 8192], f32>
// CHECK-NEXT:    nn.reduce max
// CHECK-NEXT:    nn.reduce max
func.func @a_long_maximum_is_one_of_maxima(%x: !nn.tensor<[2, 65536], f32>) -> !nn.tensor<[2], f32> {
  %y = nn.reduce max %x [1] : !nn.tensor<[2, 65536], f32> -> !nn.tensor<[2], f32>
  return %y : !nn.tensor<[2], f32>
}

// CHECK-LABEL: func @enough_results_stay
!tall = !nn.tensor<[64, 2048], f32>
func.func @enough_results_stay(%x: !tall, %w: !weights) -> !nn.tensor<[64, 128], f32> {
  %y = nn.contract "mk,kn->mn" %x, %w : !tall, !weights -> !nn.tensor<[64, 128], f32>
  return %y : !nn.tensor<[64, 128], f32>
}

// CHECK-LABEL: func @a_short_sum_stays
!short = !nn.tensor<[32, 480], f32>
func.func @a_short_sum_stays(%x: !short) -> !nn.tensor<[32, 32], f32> {
  %y = nn.contract "mk,nk->mn" %x, %x : !short, !short -> !nn.tensor<[32, 32], f32>
  return %y : !nn.tensor<[32, 32], f32>
}

// CHECK-LABEL: func @a_matvec_with_many_columns_stays
!row = !nn.tensor<[1, 2048], f32>
func.func @a_matvec_with_many_columns_stays(%x: !row, %w: !weights) -> !nn.tensor<[1, 128], f32> {
  %y = nn.contract "mk,kn->mn" %x, %w : !row, !weights -> !nn.tensor<[1, 128], f32>
  return %y : !nn.tensor<[1, 128], f32>
}

// CHECK-LABEL: func @symbolic_rows_stay
!any = !nn.tensor<[N, 2048], f32>
func.func @symbolic_rows_stay(%x: !any, %w: !weights) -> !nn.tensor<[N, 128], f32> {
  %y = nn.contract "mk,kn->mn" %x, %w : !any, !weights -> !nn.tensor<[N, 128], f32>
  return %y : !nn.tensor<[N, 128], f32>
}

// CHECK-LABEL: func @the_sum_of_attention_stays
func.func @the_sum_of_attention_stays(%x: !rows, %w: !weights) -> !result {
  %p = nn.softmax %x [1] : !rows -> !rows
  %y = nn.contract "mk,kn->mn" %p, %w : !rows, !weights -> !result
  return %y : !result
}
