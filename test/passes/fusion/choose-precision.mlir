// RUN: vkmlc-opt %s --choose-precision=keep=kept | FileCheck %s --implicit-check-not=nn.fp16

!x = !nn.tensor<[4, 4], f32>
!rows = !nn.tensor<[4], f32>
!column = !nn.tensor<[4, 1], f32>
!one = !nn.tensor<[1, 1], f32>

// CHECK-LABEL: func @products_and_activations_are_rounded
// CHECK:         nn.contract {{.*}} {nn.fp16, nn.operand_type = f16}
// CHECK-NEXT:    nn.elementwise tanh {{.*}} {nn.fp16}
func.func @products_and_activations_are_rounded(%x: !x) -> !x {
  %p = nn.contract "mk,kn->mn" %x, %x : !x, !x -> !x
  %y = nn.elementwise tanh %p : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @squares_and_sums_stay_until_they_are_spread
// CHECK:         nn.elementwise inverse_sqrt
// CHECK-NEXT:    nn.elementwise mul {{.*}} {nn.fp16}
func.func @squares_and_sums_stay_until_they_are_spread(%x: !x) -> !x {
  %squares = nn.elementwise mul %x, %x : !x, !x -> !x
  %sums = nn.reduce add %squares [1] : !x -> !rows
  %column = nn.reshape %sums : !rows -> !column
  %scale = nn.elementwise inverse_sqrt %column : !column -> !column
  %y = nn.elementwise mul %x, %scale : !x, !column -> !x
  return %y : !x
}

// CHECK-LABEL: func @masks_and_positions_stay_and_so_do_their_products_factors
// CHECK:         nn.contract {{.*}} {nn.fp16}
func.func @masks_and_positions_stay_and_so_do_their_products_factors(%x: !x) -> !x {
  %mask = nn.constant dense<-3.0e38> : tensor<1x1xf32>
  %masked = nn.elementwise add %x, %mask : !x, !one -> !x
  %positions = nn.iota d1 : !x
  %moved = nn.elementwise add %x, %positions : !x, !x -> !x
  %y = nn.contract "mk,kn->mn" %masked, %moved : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @what_leads_to_a_sine_stays_back_to_the_product
// CHECK:         nn.elementwise neg {{.*}} {nn.fp16}
// CHECK:         nn.elementwise sin {{.*}} {nn.fp16}
func.func @what_leads_to_a_sine_stays_back_to_the_product(%x: !x) -> !x {
  %n = nn.elementwise neg %x : !x -> !x
  %p = nn.contract "mk,kn->mn" %n, %n : !x, !x -> !x
  %angles = nn.elementwise add %p, %x : !x, !x -> !x
  %y = nn.elementwise sin %angles : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @a_kept_node_keeps_its_operands_and_result
// CHECK:         nn.elementwise abs {{.*}} {nn.fp16}
// CHECK:         nn.contract "mk,kn->mn" %{{[0-9]+}}, %{{[0-9]+}} :
func.func @a_kept_node_keeps_its_operands_and_result(%x: !x) -> !x {
  %a = nn.elementwise abs %x : !x -> !x
  %n = nn.elementwise neg %a : !x -> !x
  %t = nn.transpose %n [1, 0] : !x -> !x
  %y = nn.contract "mk,kn->mn" %t, %t : !x, !x -> !x loc("kept"("MatMul"))
  return %y : !x
}

// CHECK-LABEL: func @a_kept_result_is_not_rounded_as_a_factor
// CHECK:         nn.contract {{.*}} {nn.fp16}
func.func @a_kept_result_is_not_rounded_as_a_factor(%x: !x) -> !x {
  %n = nn.elementwise neg %x : !x -> !x loc("kept"("Neg"))
  %y = nn.contract "mk,kn->mn" %n, %n : !x, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @a_concat_stays_if_one_part_must
// CHECK:         nn.elementwise abs {{.*}} {nn.fp16}
// CHECK:         nn.elementwise floor {{.*}} {nn.fp16}
func.func @a_concat_stays_if_one_part_must(%x: !x) -> (!nn.tensor<[8, 4], f32>, !x) {
  %a = nn.elementwise abs %x : !x -> !x
  %n = nn.elementwise neg %x : !x -> !x
  %both = nn.concat %a, %n axis 0 : !x, !x -> !nn.tensor<[8, 4], f32>
  %whole = nn.elementwise floor %n : !x -> !x
  return %both, %whole : !nn.tensor<[8, 4], f32>, !x
}

// CHECK-LABEL: func @rounding_between_nodes_is_dropped
// CHECK-NEXT:    nn.elementwise neg %arg0 {nn.fp16}
func.func @rounding_between_nodes_is_dropped(%x: !x) -> !x {
  %half = nn.elementwise cast %x : !x -> !nn.tensor<[4, 4], f16>
  %wide = nn.elementwise cast %half : !nn.tensor<[4, 4], f16> -> !x
  %y = nn.elementwise neg %wide : !x -> !x
  return %y : !x
}

// The product may overflow in a run that selects the other side.
// CHECK-LABEL: func @a_branch_that_may_not_be_taken_stays
// CHECK-NEXT:    nn.elementwise neg {{.*}} {nn.fp16}
// CHECK-NEXT:    nn.contract
// CHECK-NOT:     nn.operand_type
// CHECK-NEXT:    nn.elementwise select {{.*}} {nn.fp16}
func.func @a_branch_that_may_not_be_taken_stays(%x: !x, %c: !nn.tensor<[1, 1], i1>) -> (!x, !x) {
  %always = nn.elementwise neg %x : !x -> !x
  %p = nn.contract "mk,kn->mn" %always, %x : !x, !x -> !x
  %y = nn.elementwise select %c, %p, %x : !nn.tensor<[1, 1], i1>, !x, !x -> !x
  return %y, %always : !x, !x
}

!state = !nn.tensor<[1, 1, 1, 4], f32>
!states = !nn.tensor<[1, 1, 1, 1, 4], f32>
// CHECK-LABEL: func @recurrent_states_stay
func.func @recurrent_states_stay(%x: !state, %w: !nn.tensor<[1, 4, 4], f32>) -> !states {
  %y = nn.recur "tanh" %x, %w, %x : !state, !nn.tensor<[1, 4, 4], f32>, !state -> !states
  return %y : !states
}
