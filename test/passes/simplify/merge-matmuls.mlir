// RUN: vkmlc-opt %s --merge-matmuls | FileCheck %s

// Equal sides: a join on the wrong axis would still pass the verifier.
!x = !nn.tensor<[2, 2], f32>
!row = !nn.tensor<[1, 2], f32>
!column = !nn.tensor<[2, 1], f32>

// CHECK-LABEL: func @products_of_one_input_merge_with_their_biases
// CHECK-DAG:     %[[W:.+]] = nn.constant dense<{{\[\[}}1.0{{.*}}, 2.0{{.*}}, 5.0{{.*}}, 6.0{{.*}}], [3.0{{.*}}> : tensor<2x4xf32>
// CHECK-DAG:     %[[C:.+]] = nn.contract "mk,kn->mn" %arg0, %[[W]]
// CHECK-DAG:     %[[BIAS:.+]] = nn.constant dense<{{\[\[}}0.0{{.*}}, 0.0{{.*}}, 8.0{{.*}}, 9.0{{.*}}> : tensor<1x4xf32>
// CHECK:         %[[SUM:.+]] = nn.elementwise add %[[C]], %[[BIAS]]
// CHECK-NEXT:    %[[A:.+]] = nn.view %[[SUM]] [d0, d1]
// CHECK-NEXT:    %[[B:.+]] = nn.view %[[SUM]] [d0, d1 + 2]
// CHECK-NEXT:    nn.contract "qd,kd->qk" %[[A]], %[[B]]
func.func @products_of_one_input_merge_with_their_biases(%x: !x) -> !x {
  %v = nn.constant dense<[[1.0, 2.0], [3.0, 4.0]]> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %w = nn.constant dense<[[5.0, 6.0], [7.0, 8.0]]> : tensor<2x2xf32>
  %c = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %bias = nn.constant dense<[[8.0, 9.0]]> : tensor<1x2xf32>
  %b = nn.elementwise add %bias, %c : !row, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @axes_of_the_join_follow_the_equation
// CHECK-NEXT:    nn.constant {{.*}} : tensor<4x2xf32>
// CHECK-NEXT:    %[[C:.+]] = nn.contract "mk,nk->nm"
// CHECK-NEXT:    nn.view %[[C]] [d0, d1]
// CHECK-NEXT:    nn.view %[[C]] [d0 + 2, d1]
func.func @axes_of_the_join_follow_the_equation(%x: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,nk->nm" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,nk->nm" %x, %w : !x, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @products_of_two_inputs_stay
// CHECK-COUNT-3: nn.contract
func.func @products_of_two_inputs_stay(%x: !x, %z: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,kn->mn" %z, %w : !x, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @products_with_two_equations_stay
// CHECK-COUNT-3: nn.contract
func.func @products_with_two_equations_stay(%x: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,nk->mn" %x, %w : !x, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @product_with_an_unknown_matrix_stays
// CHECK-COUNT-3: nn.contract
func.func @product_with_an_unknown_matrix_stays(%x: !x, %w: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @weights_with_another_reader_stay
// CHECK-COUNT-3: nn.contract
func.func @weights_with_another_reader_stay(%x: !x) -> (!x, !x) {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y, %w : !x, !x
}

// CHECK-LABEL: func @product_with_an_epilogue_stays
// CHECK-COUNT-3: nn.contract
func.func @product_with_an_epilogue_stays(%x: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %c = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %b = nn.elementwise tanh %c : !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @product_with_a_bias_for_each_row_stays
// CHECK-COUNT-3: nn.contract
func.func @product_with_a_bias_for_each_row_stays(%x: !x) -> !x {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %c = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %bias = nn.constant dense<[[8.0], [9.0]]> : tensor<2x1xf32>
  %b = nn.elementwise add %c, %bias : !x, !column -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @product_that_is_an_output_stays
// CHECK-COUNT-3: nn.contract
func.func @product_that_is_an_output_stays(%x: !x) -> (!x, !x) {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x2xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,kn->mn" %x, %w : !x, !x -> !x
  %t = nn.transpose %b [1, 0] : !x -> !x
  %y = nn.contract "qd,kd->qk" %a, %b : !x, !x -> !x
  return %y, %t : !x, !x
}

!wide = !nn.tensor<[2, 8000000], f32>

// CHECK-LABEL: func @product_with_large_weights_stays
// CHECK-COUNT-3: nn.contract
func.func @product_with_large_weights_stays(%x: !x) -> !wide {
  %v = nn.constant dense<1.0> : tensor<2x2xf32>
  %w = nn.constant dense<2.0> : tensor<2x8000000xf32>
  %a = nn.contract "mk,kn->mn" %x, %v : !x, !x -> !x
  %b = nn.contract "mk,kn->mn" %x, %w : !x, !wide -> !wide
  %y = nn.contract "mk,kn->mn" %a, %b : !x, !wide -> !wide
  return %y : !wide
}

!input = !nn.tensor<[2, 64], f32>
!narrow = !nn.tensor<[64, 16], f16>
!bytes = !nn.tensor<[64, 16], i8>
!widened = !nn.tensor<[64, 16], f32>
!output = !nn.tensor<[2, 16], f32>
!sums = !nn.tensor<[2], f32>

// CHECK-LABEL: func @weights_that_are_decoded_alike_stay_narrow
// CHECK:         nn.elementwise cast {{.+}} !nn.tensor<[64, 32], f16> -> !nn.tensor<[64, 32], f32>
// CHECK:         nn.contract {{.+}} -> !nn.tensor<[2, 32], f32>
// CHECK:         nn.contract {{.+}} -> !nn.tensor<[2, 16], f32>
// CHECK-NOT:     nn.contract
func.func @weights_that_are_decoded_alike_stay_narrow(%x: !input) -> (!sums, !sums, !sums) {
  %a = nn.constant dense<1.0> : tensor<64x16xf16>
  %b = nn.constant dense<2> : tensor<64x16xi8>
  %c = nn.constant dense<3.0> : tensor<64x16xf16>
  %wa = nn.elementwise cast %a : !narrow -> !widened
  %wb = nn.elementwise cast %b : !bytes -> !widened
  %wc = nn.elementwise cast %c : !narrow -> !widened
  %p = nn.contract "mk,kn->mn" %x, %wa : !input, !widened -> !output
  %q = nn.contract "mk,kn->mn" %x, %wb : !input, !widened -> !output
  %r = nn.contract "mk,kn->mn" %x, %wc : !input, !widened -> !output
  %sp = nn.reduce add %p [1] : !output -> !sums
  %sq = nn.reduce add %q [1] : !output -> !sums
  %sr = nn.reduce add %r [1] : !output -> !sums
  return %sp, %sq, %sr : !sums, !sums, !sums
}
