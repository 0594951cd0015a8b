// RUN: vkmlc-opt %s --split-input-file --verify-diagnostics --fold-constants | FileCheck %s

// CHECK-LABEL: func @merge_keeps_the_first_of_each_pair_and_ties_in_order
// CHECK:         nn.constant dense<[0, 2, 1, 4]>
func.func @merge_keeps_the_first_of_each_pair_and_ties_in_order() -> !nn.tensor<[4], i32> {
  %keys = nn.constant dense<[7.0, 3.0, 7.0, 1.0, 9.0]> : tensor<5xf32>
  %order = nn.constant dense<[0, 1, 2, 3, 4]> : tensor<5xi32>
  %y = nn.merge %order, %keys axis 0 run 2 kept 3 descending
      : !nn.tensor<[5], i32>, !nn.tensor<[5], f32> -> !nn.tensor<[4], i32>
  return %y : !nn.tensor<[4], i32>
}

// -----

!three = !nn.tensor<[3], i32>
!four = !nn.tensor<[4], i32>
// CHECK-LABEL: func @scatter_ignores_targets_outside
// CHECK:         nn.constant dense<[1, 52, 3]>
func.func @scatter_ignores_targets_outside() -> !three {
  %base = nn.constant dense<[1, 2, 3]> : tensor<3xi32>
  %updates = nn.constant dense<[10, 20, 30, 40]> : tensor<4xi32>
  %targets = nn.constant dense<[-1, 1, 1, 3]> : tensor<4xi32>
  %y = nn.scatter add %base, %updates, %targets axis 0 : !three, !four, !four -> !three
  return %y : !three
}

// -----

!four = !nn.tensor<[4], i32>
func.func @merge_keeps_too_many(%x: !four) {
  // expected-error @+1 {{it must keep from one element to two runs}}
  %y = nn.merge %x, %x axis 0 run 1 kept 3 : !four, !four -> !four
  return
}

// -----

!three = !nn.tensor<[3], i32>
!four = !nn.tensor<[4], i32>
func.func @scatter_lacks_a_target(%x: !four, %targets: !three) {
  // expected-error @+1 {{its updates must have shape [3]}}
  %y = nn.scatter copy %x, %x, %targets axis 0 : !four, !four, !three -> !four
  return
}

// -----

// The second box overlaps the first by a half, which is more than the limit.
// CHECK-LABEL: func @suppress_picks_by_score_and_pads
// CHECK:         nn.constant dense<{{\[\[\[}}2, 0, 3,
func.func @suppress_picks_by_score_and_pads() -> !nn.tensor<[1, 1, 6], i32> {
  %scores = nn.constant dense<[[[0.8, 0.7, 0.9]]]> : tensor<1x1x3xf32>
  %corners = nn.constant dense<[[[0., 0., 2., 2.], [0., 0., 2., 1.], [5., 5., 6., 6.]]]> : tensor<1x3x4xf32>
  %limits = nn.constant dense<[0.4, 3.0]> : tensor<2xf32>
  %y = nn.suppress %scores, %corners, %limits kept 3
      : !nn.tensor<[1, 1, 3], f32>, !nn.tensor<[1, 3, 4], f32>, !nn.tensor<[2], f32> -> !nn.tensor<[1, 1, 6], i32>
  return %y : !nn.tensor<[1, 1, 6], i32>
}

// -----

!cube = !nn.tensor<[1, 1, 3], f32>
func.func @suppress_lacks_a_corner(%x: !cube, %limits: !nn.tensor<[2], f32>) {
  // expected-error @+1 {{four corners for each box}}
  %y = nn.suppress %x, %x, %limits kept 3 : !cube, !cube, !nn.tensor<[2], f32> -> !nn.tensor<[1, 1, 6], i32>
  return
}

// -----

// CHECK-LABEL: func @invert_takes_the_last_writer
// CHECK:         nn.constant dense<[1, -1, 2]>
func.func @invert_takes_the_last_writer() -> !nn.tensor<[3], i32> {
  %targets = nn.constant dense<[2, 0, 2, 7]> : tensor<4xi32>
  %y = nn.invert %targets axis 0 : !nn.tensor<[4], i32> -> !nn.tensor<[3], i32>
  return %y : !nn.tensor<[3], i32>
}

// -----

// The samples are at 0.25 and 1.25, and the second bin's lie outside.
// CHECK-LABEL: func @align_sums_the_samples_that_are_near
// CHECK:         nn.constant dense<{{\[+}}9.000000e+00, 0.000000e+00]
func.func @align_sums_the_samples_that_are_near() -> !nn.tensor<[1, 1, 1, 2], f32> {
  %x = nn.constant dense<[[[[2.0, 6.0]]]]> : tensor<1x1x1x2xf32>
  %boxes = nn.constant dense<[[0.0, -0.25, 0.0, 2.0, 1.0, 2.0, 1.0]]> : tensor<1x7xf32>
  %y = nn.align add %x, %boxes
      : !nn.tensor<[1, 1, 1, 2], f32>, !nn.tensor<[1, 7], f32> -> !nn.tensor<[1, 1, 1, 2], f32>
  return %y : !nn.tensor<[1, 1, 1, 2], f32>
}

// -----

!terms = !nn.tensor<[3, 1, 1, 1], f32>
!states = !nn.tensor<[3, 1, 1, 1, 1], f32>
// CHECK-LABEL: func @recur_takes_a_last_weight_as_its_bias
// CHECK:         nn.constant dense<{{\[+}}4.000000e+00{{[][, ]+}}0.000000e+00{{[][, ]+}}6.000000e+00]
func.func @recur_takes_a_last_weight_as_its_bias() -> !states {
  %terms = nn.constant dense<[[[[1.0]]], [[[-20.0]]], [[[5.0]]]]> : tensor<3x1x1x1xf32>
  %weights = nn.constant dense<[[[2.0, 1.0]]]> : tensor<1x1x2xf32>
  %initial = nn.constant dense<1.0> : tensor<1x1x1x1xf32>
  %y = nn.recur "relu" %terms, %weights, %initial
      : !terms, !nn.tensor<[1, 1, 2], f32>, !nn.tensor<[1, 1, 1, 1], f32> -> !states
  return %y : !states
}

// -----

!state = !nn.tensor<[1, 1, 1, 2], f32>
func.func @recur_lacks_gates(%x: !state, %w: !nn.tensor<[1, 2, 2], f32>) {
  // expected-error @+1 {{do not fit states [1, 1, 1, 2]}}
  %y = nn.recur "gru" %x, %w, %x : !state, !nn.tensor<[1, 2, 2], f32>, !state -> !nn.tensor<[1, 1, 1, 1, 2], f32>
  return
}
