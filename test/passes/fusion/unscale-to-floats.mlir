// RUN: vkmlc-opt %s --unscale-quantized-matmuls=has-int8-dots=false \
// RUN:   | FileCheck %s --implicit-check-not=nn.operand_type --implicit-check-not=copy \
// RUN:       --implicit-check-not=exact_div

!q = !nn.tensor<[16, 64], ui8>
!x = !nn.tensor<[16, 64], f32>
!ints = !nn.tensor<[16, 64], i32>
!bytes = !nn.tensor<[64, 64], i8>
!w = !nn.tensor<[64, 64], f32>
!wideInts = !nn.tensor<[64, 64], i32>
!one = !nn.tensor<[1, 1], f32>

// CHECK-LABEL: func @weights_of_many_rows_are_widened_once
// CHECK:         %[[A:.+]] = nn.elementwise sub
// CHECK:         %[[W:.+]] = nn.elementwise copy
// CHECK-NEXT:    %[[P:.+]] = nn.contract "mk,kn->mn" %[[A]], %[[W]]
// CHECK:         %[[S:.+]] = nn.constant dense<2.500000e-01>
// CHECK-NEXT:    nn.elementwise mul %[[P]], %[[S]]
func.func @weights_of_many_rows_are_widened_once(%q: !q) -> !x {
  %w = nn.constant dense<3> : tensor<64x64xi8>
  %zero = nn.constant dense<7.0> : tensor<1x1xf32>
  %scale = nn.constant dense<0.5> : tensor<1x1xf32>
  %0 = nn.elementwise cast %q : !q -> !x
  %1 = nn.elementwise sub %0, %zero : !x, !one -> !x
  %a = nn.elementwise mul %1, %scale : !x, !one -> !x
  %2 = nn.elementwise cast %w : !bytes -> !w
  %b = nn.elementwise mul %2, %scale : !w, !one -> !w
  %y = nn.contract "mk,kn->mn" %a, %b : !x, !w -> !x
  return %y : !x
}

// CHECK-LABEL: func @weights_of_one_row_stay_narrow
// CHECK:         nn.contract
func.func @weights_of_one_row_stay_narrow(%q: !nn.tensor<[1, 64], ui8>) -> !nn.tensor<[1, 64], f32> {
  %w = nn.constant dense<3> : tensor<64x64xi8>
  %a = nn.elementwise cast %q : !nn.tensor<[1, 64], ui8> -> !nn.tensor<[1, 64], f32>
  %b = nn.elementwise cast %w : !bytes -> !w
  %y = nn.contract "mk,kn->mn" %a, %b : !nn.tensor<[1, 64], f32>, !w -> !nn.tensor<[1, 64], f32>
  return %y : !nn.tensor<[1, 64], f32>
}

// CHECK-LABEL: func @weights_of_a_large_model_stay_narrow
// CHECK:         nn.contract
func.func @weights_of_a_large_model_stay_narrow(%q: !q) -> !nn.tensor<[16, 600000], f32> {
  %w = nn.constant dense<3> : tensor<64x600000xi8>
  %a = nn.elementwise cast %q : !q -> !x
  %b = nn.elementwise cast %w : !nn.tensor<[64, 600000], i8> -> !nn.tensor<[64, 600000], f32>
  %y = nn.contract "mk,kn->mn" %a, %b : !x, !nn.tensor<[64, 600000], f32> -> !nn.tensor<[16, 600000], f32>
  return %y : !nn.tensor<[16, 600000], f32>
}

// CHECK-LABEL: func @integer_sums_that_are_scaled_never_become_integers
// CHECK:         nn.elementwise copy
// CHECK-NEXT:    %[[P:.+]] = nn.contract {{.*}} -> !nn.tensor<[16, 64], f32>
// CHECK-NOT:     i32
// CHECK:         %[[B:.+]] = nn.elementwise add %[[P]]
// CHECK-NEXT:    nn.elementwise mul %[[B]]
func.func @integer_sums_that_are_scaled_never_become_integers(%q: !q, %scale: !one) -> !x {
  %w = nn.constant dense<3> : tensor<64x64xi8>
  %bias = nn.constant dense<5> : tensor<1x64xi32>
  %a = nn.elementwise cast %q : !q -> !ints
  %b = nn.elementwise cast %w : !bytes -> !wideInts
  %0 = nn.contract "mk,kn->mn" %a, %b : !ints, !wideInts -> !ints
  %1 = nn.elementwise add %0, %bias : !ints, !nn.tensor<[1, 64], i32> -> !ints
  %2 = nn.elementwise cast %1 : !ints -> !x
  %y = nn.elementwise mul %2, %scale : !x, !one -> !x
  return %y : !x
}

// CHECK-LABEL: func @integer_sums_that_are_seen_stay_exact
// CHECK:         nn.contract {{.*}} -> !nn.tensor<[16, 64], i32>
func.func @integer_sums_that_are_seen_stay_exact(%q: !q) -> !x {
  %w = nn.constant dense<3> : tensor<64x64xi8>
  %a = nn.elementwise cast %q : !q -> !ints
  %b = nn.elementwise cast %w : !bytes -> !wideInts
  %0 = nn.contract "mk,kn->mn" %a, %b : !ints, !wideInts -> !ints
  %y = nn.elementwise cast %0 : !ints -> !x
  return %y : !x
}

// CHECK-LABEL: func @sums_are_quantised_by_a_reciprocal
// CHECK:         %[[R:.+]] = nn.constant dense<4.000000e+00>
// CHECK-NEXT:    nn.elementwise mul %{{.+}}, %[[R]]
func.func @sums_are_quantised_by_a_reciprocal(%q: !q, %w: !w) -> !x {
  %scale = nn.constant dense<0.25> : tensor<1x1xf32>
  %a = nn.elementwise cast %q : !q -> !x
  %0 = nn.contract "mk,kn->mn" %a, %w : !x, !w -> !x
  %1 = nn.elementwise add %0, %scale : !x, !one -> !x
  %y = nn.elementwise exact_div %1, %scale : !x, !one -> !x
  return %y : !x
}

// CHECK-LABEL: func @other_quotients_stay_exact
// CHECK-COUNT-3: exact_div
func.func @other_quotients_stay_exact(%q: !q, %x: !x, %w: !w, %data: !one) -> (!x, !x, !x) {
  %scale = nn.constant dense<0.25> : tensor<1x1xf32>
  %a = nn.elementwise cast %q : !q -> !x
  %0 = nn.elementwise exact_div %a, %scale : !x, !one -> !x
  %floats = nn.contract "mk,kn->mn" %x, %w : !x, !w -> !x
  %1 = nn.elementwise exact_div %floats, %scale : !x, !one -> !x
  %sums = nn.contract "mk,kn->mn" %a, %w : !x, !w -> !x
  %2 = nn.elementwise exact_div %sums, %data : !x, !one -> !x
  return %0, %1, %2 : !x, !x, !x
}
