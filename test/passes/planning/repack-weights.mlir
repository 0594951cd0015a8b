// RUN: vkmlc-opt %s --split-input-file --repack-weights=min-bytes=64 \
// RUN:   | FileCheck %s --implicit-check-not=@load

!m = !nn.tensor<[4, 6], f32>

// CHECK-LABEL: func @first_layout_is_stored
// CHECK:         plan.weight 128 layout [6*d0 + d1]
module {
  func.func @first_layout_is_stored() {
    %y = plan.output 0 "y" !m
    %w = plan.weight 128 layout [6*d0 + d1] dense<1.0> : tensor<4x6xf32>
    plan.dispatch reads(%w) writes(%y) layouts [6*d0 + d1, 6*d0 + d1] { ^bb0(%0: !m): nn.yield %0 : !m }
    return
  }
}

// CHECK-LABEL: func @load
// CHECK-NEXT:    %[[STORED:.+]] = plan.weight 128 layout [6*d0 + d1]
// CHECK-NEXT:    %[[MADE:.+]] = plan.weight 128 prepared 0{{$}}
// CHECK-NEXT:    plan.dispatch reads(%[[STORED]]) writes(%[[MADE]]) layouts [6*d0 + d1, d0 + 4*d1]
// CHECK:           nn.elementwise copy {{.*}} -> !nn.tensor<[4, 6], ui32>
// CHECK-NOT:     plan.dispatch
// CHECK-LABEL: func @another_is_made_at_load
// CHECK:         plan.weight 128 prepared 0{{$}}
// CHECK-LABEL: func @once_for_all_segments
// CHECK:         plan.weight 128 prepared 0{{$}}
module {
  func.func @another_is_made_at_load() {
    %y = plan.output 0 "y" !m
    %w = plan.weight 128 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
    plan.dispatch reads(%w) writes(%y) layouts [d0 + 4*d1, 6*d0 + d1] { ^bb0(%0: !m): nn.yield %0 : !m }
    return
  }
  func.func @once_for_all_segments() {
    %y = plan.output 0 "y" !m
    %w = plan.weight 128 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
    plan.dispatch reads(%w) writes(%y) layouts [d0 + 4*d1, 6*d0 + d1] { ^bb0(%0: !m): nn.yield %0 : !m }
    return
  }
}

// A dispatch that is already at load reads the stored layout.
// CHECK-LABEL: func @load
// CHECK-NEXT:    plan.weight 128 layout [6*d0 + d1]
// CHECK-NEXT:    plan.weight 128 prepared 0 own_binding
// CHECK-NEXT:    plan.dispatch {{.*}} layouts [6*d0 + d1, d0 + 4*d1]
// CHECK-NOT:     plan.dispatch
module {
  func.func @load() {
    %w = plan.weight 128 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
    %p = plan.weight 128 prepared 0 own_binding
    plan.dispatch reads(%w) writes(%p) layouts [d0 + 4*d1, d0 + 4*d1] { ^bb0(%0: !m): nn.yield %0 : !m }
    return
  }
}

// -----

!m = !nn.tensor<[4, 6], f32>

// CHECK-LABEL: func @load
// CHECK-NEXT:    plan.weight fp16 80 layout
// CHECK-NEXT:    plan.weight fp16 96 prepared 0
// CHECK-NEXT:    plan.dispatch {{.*}} layouts [6*d0 + d1, d0]
// CHECK-NEXT:    ^bb0(%{{.+}}: !nn.tensor<[4, 6], ui16>):
// CHECK-NOT:       f32
// CHECK:           nn.yield %{{.+}} : !nn.tensor<[16], ui32>
// CHECK-LABEL: func @narrow_elements_stay_narrow
// CHECK:         plan.weight fp16 96 prepared 0
func.func @narrow_elements_stay_narrow() {
  %y = plan.output 0 "y" !m
  %a = plan.weight fp16 80 layout [6*d0 + d1] dense<1.0> : tensor<4x6xf32>
  %b = plan.weight fp16 96 layout [4*d0 + 16*floordiv(d1, 4) + mod(d1, 4)] dense<1.0> : tensor<4x6xf32>
  plan.dispatch reads(%a, %b) writes(%y) layouts [6*d0 + d1, 4*d0 + 16*floordiv(d1, 4) + mod(d1, 4), 6*d0 + d1] {
    ^bb0(%0: !m, %1: !m): nn.yield %0 : !m
  }
  return
}

// -----

!m = !nn.tensor<[4, 6], f32>

// CHECK-LABEL: func @these_are_stored_again
// CHECK-NOT:     prepared
func.func @these_are_stored_again() {
  %y = plan.output 0 "y" !m
  %first = plan.weight 128 layout [6*d0 + d1] dense<1.0> : tensor<4x6xf32>
  %small = plan.weight 60 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
  %rounded = plan.weight fp16 80 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
  %other = plan.weight 128 layout [d0 + 4*d1] dense<2.0> : tensor<4x6xf32>
  %no_inverse = plan.weight 160 layout [8*d0 + d1] dense<1.0> : tensor<4x6xf32>
  %too_long = plan.weight 200000000 layout [d0 + 4*d1] dense<1.0> : tensor<4x6xf32>
  plan.dispatch reads(%first, %small, %rounded, %other, %no_inverse, %too_long) writes(%y)
      layouts [d0, d0, d0, d0, d0, d0, d0] {
    ^bb0(%0: !m, %1: !m, %2: !m, %3: !m, %4: !m, %5: !m): nn.yield %0 : !m
  }
  return
}
