// RUN: vkmlc-opt %s --split-input-file --place-weights='max-binding-bytes=1024 max-load-block-bytes=512' \
// RUN:     --place-barriers --verify-plan | FileCheck %s --implicit-check-not=plan.weight

!v = !nn.tensor<[4], i32>

// CHECK-LABEL: func @load
// CHECK-NEXT:    plan.weight 256 at 256 block 1 layout [d0] dense<1>
// CHECK-NEXT:    plan.weight 256 at 0 block 1 prepared 0
// CHECK-NEXT:    plan.weight 256 at 0 block 2 layout [d0] dense<2>
// CHECK-NEXT:    plan.dispatch
// CHECK:         plan.weight 256 at 0 prepared 1
// CHECK-NEXT:    plan.barrier
// CHECK-NEXT:    plan.dispatch
// CHECK:         plan.weight 256 at 256 prepared 2
// CHECK-NEXT:    plan.weight 256 at 512 layout [d0] dense<3>
func.func @load() {
  %first = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %between = plan.weight 256 prepared 0 own_binding
  %second = plan.weight 256 layout [d0] dense<2> : tensor<4xi32>
  %made = plan.weight 256 prepared 1 own_binding
  %lasting = plan.weight 256 layout [d0] dense<3> : tensor<4xi32>
  %also = plan.weight 256 prepared 2 own_binding
  plan.dispatch reads(%first) writes(%between) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  plan.dispatch reads(%between, %second) writes(%made) layouts [d0, d0, d0] {
    ^bb0(%0: !v, %1: !v): nn.yield %0 : !v
  }
  plan.dispatch reads(%lasting) writes(%also) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

// CHECK-LABEL: func @only_what_a_run_reads_is_in_its_block
// CHECK:         plan.weight 256 at 0 prepared 1
// CHECK-NEXT:    plan.weight 256 at 256 prepared 2
// CHECK-NEXT:    plan.weight 256 at 512 layout [d0] dense<3>
func.func @only_what_a_run_reads_is_in_its_block() {
  %y = plan.output 0 "y" !v
  %made = plan.weight 256 prepared 1 own_binding
  %also = plan.weight 256 prepared 2 own_binding
  %lasting = plan.weight 256 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%made, %also, %lasting) writes(%y) layouts [d0, d0, d0, d0] {
    ^bb0(%0: !v, %1: !v, %2: !v): nn.yield %0 : !v
  }
  return
}

// -----

!v = !nn.tensor<[4], i32>

// CHECK-LABEL: func @load
// CHECK-NEXT:    %[[STORED:.+]] = plan.weight 256 at 0 block 1 layout
// CHECK-NEXT:    %[[FIRST:.+]] = plan.weight 256 at 0 prepared 0
// CHECK-NEXT:    plan.dispatch reads(%[[STORED]]) writes(%[[FIRST]])
// CHECK:         %[[AGAIN:.+]] = plan.weight 256 at 1024 prepared 0
// CHECK-NEXT:    plan.dispatch reads(%[[STORED]]) writes(%[[AGAIN]])
func.func @load() {
  %stored = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %made = plan.weight 256 prepared 0
  plan.dispatch reads(%stored) writes(%made) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
  return
}

// CHECK-LABEL: func @prepared_weight_out_of_reach_is_made_again
// CHECK:         plan.weight 256 at 0 prepared 0
// CHECK-NEXT:    plan.weight 768 at 256
// CHECK-NEXT:    plan.weight 256 at 1280
// CHECK:         plan.weight 256 at 1024 prepared 0
func.func @prepared_weight_out_of_reach_is_made_again() {
  %y = plan.output 0 "y" !v
  %z = plan.output 1 "z" !v
  %made = plan.weight 256 prepared 0
  %between = plan.weight 768 layout [d0] dense<2> : tensor<4xi32>
  %own = plan.weight 256 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%made, %between) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%0: !v, %1: !v): nn.yield %0 : !v
  }
  plan.dispatch reads(%made, %own) writes(%z) layouts [d0, d0, d0] {
    ^bb0(%0: !v, %1: !v): nn.yield %0 : !v
  }
  return
}

// -----

!v = !nn.tensor<[4], i32>

// CHECK-LABEL: func @each_plan
// CHECK:         plan.weight 256 at 0 layout
module {
  func.func @each_plan() {
    %y = plan.output 0 "y" !v
    %w = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
    plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
    return
  }
}

// CHECK-LABEL: func @has_blocks_of_its_own
// CHECK:         plan.weight 256 at 0 block 1 layout
module {
  func.func @has_blocks_of_its_own() {
    %y = plan.output 0 "y" !v
    %w = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
    plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%0: !v): nn.yield %0 : !v }
    return
  }
}
