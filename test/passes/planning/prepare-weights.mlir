// RUN: vkmlc-opt %s --split-input-file --prepare-weights | FileCheck %s --implicit-check-not=@load

!v = !nn.tensor<[4], f32>

// CHECK-LABEL: func @load
// CHECK-NEXT:    %[[W:.+]] = plan.weight 48 layout [d0] dense
// CHECK-NEXT:    %[[A:.+]] = plan.weight 48 prepared 0 own_binding
// CHECK-NEXT:    plan.dispatch reads(%[[W]]) writes(%[[A]])
// CHECK:           nn.elementwise neg
// CHECK:         %[[B:.+]] = plan.weight 48 prepared 1 own_binding
// CHECK-NEXT:    plan.dispatch reads(%[[A]]) writes(%[[B]])
// CHECK:           nn.elementwise exp
// CHECK-NOT:     plan.dispatch
// CHECK-LABEL: func @chain_on_weights_moves
// CHECK-NEXT:    %[[X:.+]] = plan.input
// CHECK-NEXT:    plan.output
// CHECK-NEXT:    %[[B:.+]] = plan.weight 48 prepared 1 own_binding
// CHECK-NEXT:    plan.dispatch reads(%[[X]], %[[B]])
func.func @chain_on_weights_moves() {
  %x = plan.input 0 "x" !v
  %y = plan.output 0 "y" !v
  %w = plan.weight 48 layout [d0] dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %a = plan.alloc 48
  %b = plan.alloc 48
  plan.dispatch reads(%w) writes(%a) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.elementwise neg %0 : !v -> !v
    nn.yield %1 : !v
  }
  plan.dispatch reads(%a) writes(%b) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.elementwise exp %0 : !v -> !v
    nn.yield %1 : !v
  }
  plan.dispatch reads(%x, %b) writes(%y) layouts [d0, d0, d0] { ^bb0(%0: !v, %1: !v): nn.yield %0 : !v }
  return
}

// CHECK-LABEL: func @another_segment_shares_equal_work
// CHECK-NEXT:    plan.output
// CHECK-NEXT:    %[[A:.+]] = plan.weight 48 prepared 0 own_binding
// CHECK-NEXT:    plan.dispatch reads(%[[A]])
func.func @another_segment_shares_equal_work() {
  %y = plan.output 0 "y" !v
  %w = plan.weight 48 layout [d0] dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %a = plan.alloc 48
  plan.dispatch reads(%w) writes(%a) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.elementwise neg %0 : !v -> !v
    nn.yield %1 : !v
  }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

// -----

!v = !nn.tensor<[4], f32>

// CHECK-LABEL: func @load
// CHECK-COUNT-2: plan.dispatch
// CHECK-LABEL: func @growth_is_bounded_for_all_readers_together
// CHECK:         plan.weight 96 prepared 0
// CHECK-NEXT:    plan.weight 96 prepared 1
// CHECK-NEXT:    %[[C:.+]] = plan.alloc
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[C]])
func.func @growth_is_bounded_for_all_readers_together() {
  %y = plan.output 0 "y" !v
  %w = plan.weight 48 layout [d0] dense<1.0> : tensor<4xf32>
  %a = plan.alloc 96
  %b = plan.alloc 96
  %c = plan.alloc 96
  plan.dispatch reads(%w) writes(%a) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.dispatch reads(%w) writes(%b) layouts [d0, 2*d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.dispatch reads(%w) writes(%c) layouts [d0, 3*d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.dispatch reads(%a, %b, %c) writes(%y) layouts [d0, 2*d0, 3*d0, d0] {
    ^bb0(%0: !v, %1: !v, %2: !v): nn.yield %0 : !v
  }
  return
}

// -----

!narrow = !nn.tensor<[16, 4], i8>
!wide = !nn.tensor<[16, 4], i32>
!sums = !nn.tensor<[4], i32>

// CHECK-LABEL: func @load
// CHECK:         nn.reduce
// CHECK-NOT:     plan.dispatch
// CHECK-LABEL: func @narrow_weight_is_reduced_but_not_widened
// CHECK:         plan.weight 48 prepared 0
// CHECK-NEXT:    %[[WIDE:.+]] = plan.alloc 288
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[WIDE]])
func.func @narrow_weight_is_reduced_but_not_widened() {
  %y = plan.output 0 "y" !sums
  %w = plan.weight 96 layout [4*d0 + d1] dense<1> : tensor<16x4xi8>
  %sums = plan.alloc 48
  %wide = plan.alloc 288
  plan.dispatch reads(%w) writes(%sums) layouts [4*d0 + d1, d0] {
  ^bb0(%0: !narrow):
    %1 = nn.elementwise cast %0 : !narrow -> !wide
    %2 = nn.reduce add %1 [0] : !wide -> !sums
    nn.yield %2 : !sums
  }
  plan.dispatch reads(%w) writes(%wide) layouts [4*d0 + d1, 4*d0 + d1] {
  ^bb0(%0: !narrow):
    %1 = nn.elementwise cast %0 : !narrow -> !wide
    nn.yield %1 : !wide
  }
  plan.dispatch reads(%sums, %wide) writes(%y) layouts [d0, 4*d0 + d1, d0] {
    ^bb0(%0: !sums, %1: !wide): nn.yield %0 : !sums
  }
  return
}

// -----

!v = !nn.tensor<[4], f32>
!i = !nn.tensor<[4], i32>
!b = !nn.tensor<[4], i8>

// CHECK-LABEL: func @these_stay_in_the_run
// CHECK-COUNT-11: plan.dispatch
func.func @these_stay_in_the_run() {
  %x = plan.input 0 "x" !v
  %y = plan.output 0 "y" !v
  %w = plan.weight 48 layout [d0] dense<1.0> : tensor<4xf32>
  // It reads an input, or writes an output.
  %mixed = plan.alloc 48
  plan.dispatch reads(%x, %w) writes(%mixed) layouts [d0, d0, d0] { ^bb0(%0: !v, %1: !v): nn.yield %0 : !v }
  plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  // It is a part of a concat.
  %joined = plan.alloc 64
  plan.dispatch reads(%w) writes(%joined) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0 + 4] { ^bb0(%0: !v): nn.yield %0 : !v }
  // It grows too much, or by a symbol.
  %large = plan.alloc 196
  plan.dispatch reads(%w) writes(%large) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  %symbolic = plan.alloc 48
  plan.dispatch reads(%w) writes(%symbolic) layouts [d0, d0 + N] { ^bb0(%0: !v): nn.yield %0 : !v }
  // It widens fp16, may overflow it, or has elements that only the arena gives a word.
  %fp16 = plan.weight fp16 40 layout [d0] dense<2.0> : tensor<4xf32>
  %widened = plan.alloc 48
  plan.dispatch reads(%fp16) writes(%widened) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  %rounded = plan.alloc fp16 40
  plan.dispatch reads(%w) writes(%rounded) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  %int8 = plan.alloc 48
  plan.dispatch reads(%w) writes(%int8) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.elementwise cast %0 : !v -> !b
    nn.yield %1 : !b
  }
  // Its reader has no binding for it.
  %together = plan.alloc 48 bound_together
  plan.dispatch reads(%w) writes(%together) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  // It can fail.
  %indices = plan.weight 48 layout [d0] dense<9> : tensor<4xi32>
  %picked = plan.alloc 48
  plan.dispatch reads(%w, %indices) writes(%picked) layouts [d0, d0, d0] {
  ^bb0(%0: !v, %1: !i):
    %2 = nn.gather %0, %1 axis 0 {nn.failure = "an index is out of range"} : !v, !i -> !v
    nn.yield %2 : !v
  }
  return
}

// -----

!v = !nn.tensor<[4], f32>

// CHECK-LABEL: func @load
// CHECK:         plan.weight fp16 40 prepared 0 own_binding
// CHECK:         plan.weight 48 prepared 1 own_binding
// CHECK-LABEL: func @transforms_of_fp16_move_unless_they_may_overflow
// CHECK-NOT:     plan.dispatch
// CHECK:         %[[LARGE:.+]] = plan.weight fp16 40 {{.*}} dense<4.000000e+04>
// CHECK-NEXT:    plan.alloc fp16
// CHECK-NEXT:    plan.dispatch reads(%[[LARGE]])
func.func @transforms_of_fp16_move_unless_they_may_overflow() {
  %w = plan.weight fp16 40 layout [d0] dense<3.0e4> : tensor<4xf32>
  %half = plan.alloc fp16 40
  plan.dispatch reads(%w) writes(%half) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.transform %0 [0] by [1.0, 1.0, 1.0, -1.0] rows 2 step 2 : !v -> !v
    nn.yield %1 : !v
  }
  %single = plan.alloc 48
  plan.dispatch reads(%w) writes(%single) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.transform %0 [0] by [1.0, 1.0, 1.0, -1.0] rows 2 step 2 : !v -> !v
    nn.yield %1 : !v
  }
  %large = plan.weight fp16 40 layout [d0] dense<4.0e4> : tensor<4xf32>
  %beyond = plan.alloc fp16 40
  plan.dispatch reads(%large) writes(%beyond) layouts [d0, d0] {
  ^bb0(%0: !v):
    %1 = nn.transform %0 [0] by [1.0, 1.0, 1.0, -1.0] rows 2 step 2 : !v -> !v
    nn.yield %1 : !v
  }
  return
}
