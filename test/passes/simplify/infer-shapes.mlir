// RUN: vkmlc-opt %s --infer-shapes=bind=N=2,H=9,a=b=5 --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s
// RUN: not vkmlc-opt %s --infer-shapes=bind=N 2>&1 | FileCheck %s --check-prefix=MALFORMED

// MALFORMED: error: expected NAME=SIZE, not N

!image = !nn.tensor<[N, 3, H], f32>
!filter = !nn.tensor<[4, 3, 3], f32>
!features = !nn.tensor<[N, 4, floordiv(H + 1, 2)], f32>
!flat = !nn.tensor<[N, 4*floordiv(H + 1, 2)], f32>

// CHECK-LABEL: func @sizes_flow_to_the_signature
// CHECK-SAME:    (%arg0: !nn.tensor<[2, 3, 9], f32>, {{.*}}) -> !nn.tensor<[2, 20], f32>
// CHECK-NEXT:    nn.conv {{.*}} -> !nn.tensor<[2, 4, 5], f32>
// CHECK-NEXT:    nn.reshape {{.*}} -> !nn.tensor<[2, 20], f32>
func.func @sizes_flow_to_the_signature(%x: !image, %w: !filter) -> !flat {
  %c = nn.conv %x, %w strides [2] dilations [1] pads [1, 1] groups 1 : !image, !filter -> !features
  %y = nn.reshape %c : !features -> !flat
  return %y : !flat
}

// CHECK-LABEL: func @attributes_are_bound_too
// CHECK-NEXT:    nn.sizes [2, 18, W + 9]
// CHECK-NEXT:    nn.view %arg0 [d0, d1, -d2 + 8]
// CHECK-NEXT:    nn.conv {{.*}} pads [1, 2] {{.*}} -> !nn.tensor<[2, 4, 10], f32>
func.func @attributes_are_bound_too(%x: !image, %w: !filter) {
  %sizes = nn.sizes [N, N*H, W + H] : !nn.tensor<[3], i64>
  %reversed = nn.view %x [d0, d1, H - 1 - d2] : !image -> !image
  %c = nn.conv %x, %w strides [1] dilations [1] pads [mod(H, 2), 2] groups 1
      : !image, !filter -> !nn.tensor<[N, 4, H + mod(H, 2)], f32>
  return
}

// CHECK-LABEL: func @unbound_symbols_stay
// CHECK-SAME:    <[2*W, floordiv(W, 2), min(W, 9)], f32>
func.func @unbound_symbols_stay(%x: !nn.tensor<[N*W, floordiv(W, N), min(H, W)], f32>) {
  return
}

// CHECK-LABEL: func @name_may_hold_an_equals_sign
// CHECK-SAME:    <[5], f32>
func.func @name_may_hold_an_equals_sign(%x: !nn.tensor<["a=b"], f32>) {
  return
}

// CHECK-LABEL: func @ends_of_a_range_are_in_it
// CHECK-SAME:    <[2, 9], f32>
func.func @ends_of_a_range_are_in_it(%x: !nn.tensor<[N{2 to 4}, H{1 to 9}], f32>) {
  return
}

// -----

// expected-error @+1 {{the size bound to H is outside its range}}
func.func @size_above_its_range_is_refused(%x: !nn.tensor<[H{1 to 8}], f32>) {
  return
}

// -----

// expected-error @+1 {{the size bound to N is outside its range}}
func.func @size_below_its_range_is_refused(%x: !nn.tensor<[N{3 to 8}], f32>) {
  return
}

// -----

!line = !nn.tensor<[1, 1, N], f32>
!window = !nn.tensor<[1, 1, 3], f32>
func.func @size_that_breaks_a_shape_rule_is_refused(%x: !line, %w: !window) {
  // expected-error @+1 {{filter [1, 1, 3] is larger than the padded input [1, 1, 2]}}
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !line, !window -> !nn.tensor<[1, 1, N - 2], f32>
  return
}

// -----

// expected-error @+1 {{shape [-3] is not possible}}
func.func @negative_size_is_refused(%x: !nn.tensor<[N - 5], f32>) {
  return
}

// -----

// expected-error @+1 {{shape [floor(9/0)] is not possible}}
func.func @division_by_zero_is_refused(%x: !nn.tensor<[floordiv(H, N - 2)], f32>) {
  return
}

// -----

func.func @range_inside_an_op_is_checked() {
  // expected-error @+1 {{the size bound to H is outside its range}}
  %sizes = nn.sizes [H{1 to 8}] : !nn.tensor<[1], i64>
  return
}
