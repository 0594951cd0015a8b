// RUN: vkmlc-opt %s --split-input-file --place-weights=max-binding-bytes=1024 \
// RUN:   | FileCheck %s --implicit-check-not=plan.weight
// RUN: vkmlc-opt %s --split-input-file --place-weights=max-block-bytes=1024 \
// RUN:   | FileCheck %s --check-prefix=BLOCKS

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @weights_lie_aligned_in_order_of_first_use
// CHECK:         plan.weight 48 at 512 layout [d0] dense<1>
// CHECK-NEXT:    plan.weight 257 at 0 layout [d0] dense<2>
func.func @weights_lie_aligned_in_order_of_first_use() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %late = plan.weight 48 layout [d0] dense<1> : tensor<4xi32>
  %early = plan.weight 257 layout [d0] dense<2> : tensor<4xi32>
  plan.dispatch reads(%x, %early) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%late) writes(%y) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @shared_weight_within_reach_is_stored_once
// CHECK:         %[[SHARED:.+]] = plan.weight 256 at 0
// CHECK-NEXT:    plan.weight 256 at 256
// CHECK-NEXT:    %[[OWN:.+]] = plan.weight 256 at 512
// CHECK:         plan.dispatch reads(%[[SHARED]], %[[OWN]])
func.func @shared_weight_within_reach_is_stored_once() {
  %y = plan.output 0 "y" !vector
  %shared = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %between = plan.weight 256 layout [d0] dense<2> : tensor<4xi32>
  %own = plan.weight 256 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%shared, %between) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%shared, %own) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @shared_weight_out_of_reach_is_stored_again
// CHECK:         %[[FIRST:.+]] = plan.weight 256 at 0 layout [d0] dense<1>
// CHECK-NEXT:    plan.weight 768 at 256
// CHECK-NEXT:    %[[OWN:.+]] = plan.weight 256 at 1280
// CHECK-NEXT:    plan.dispatch reads(%[[FIRST]],
// CHECK:         %[[AGAIN:.+]] = plan.weight 256 at 1024 layout [d0] dense<1>
// CHECK-NEXT:    plan.dispatch reads(%[[AGAIN]], %[[OWN]])
func.func @shared_weight_out_of_reach_is_stored_again() {
  %y = plan.output 0 "y" !vector
  %shared = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %between = plan.weight 768 layout [d0] dense<2> : tensor<4xi32>
  %own = plan.weight 256 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%shared, %between) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%shared, %own) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @second_copy_serves_later_readers
// CHECK:         plan.weight 16 at 0
// CHECK:         plan.weight 1024 at 256
// CHECK:         %[[COPY:.+]] = plan.weight 16 at 1280
// CHECK-COUNT-2: plan.dispatch reads(%[[COPY]])
!four = !nn.tensor<[4], i32>
func.func @second_copy_serves_later_readers() {
  %y = plan.output 0 "y" !four
  %w = plan.weight 16 layout [d0] dense<1> : tensor<4xi32>
  %big = plan.weight 1024 layout [d0] dense<2> : tensor<4xi32>
  plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%v: !four): nn.yield %v : !four }
  plan.dispatch reads(%big) writes(%y) layouts [d0, d0] { ^bb0(%v: !four): nn.yield %v : !four }
  plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%v: !four): nn.yield %v : !four }
  plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%v: !four): nn.yield %v : !four }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @weights_of_a_dispatch_lie_in_one_block
// CHECK-COUNT-3: plan.weight {{[0-9]+ at [0-9]+}} layout
// BLOCKS-LABEL: func @weights_of_a_dispatch_lie_in_one_block
// BLOCKS:         plan.weight 512 at 0 layout
// BLOCKS-NEXT:    plan.weight 256 at 0 block 1
// BLOCKS-NEXT:    plan.weight 512 at 256 block 1
func.func @weights_of_a_dispatch_lie_in_one_block() {
  %y = plan.output 0 "y" !vector
  %a = plan.weight 512 layout [d0] dense<1> : tensor<4xi32>
  %b = plan.weight 256 layout [d0] dense<2> : tensor<4xi32>
  %c = plan.weight 512 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b, %c) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @shared_weight_in_another_block_is_stored_again
// CHECK-COUNT-3: plan.weight
// BLOCKS-LABEL: func @shared_weight_in_another_block_is_stored_again
// BLOCKS:         %[[COPY:.+]] = plan.weight 256 at 0 block 1 layout [d0] dense<2>
// BLOCKS-NEXT:    plan.dispatch reads(%[[COPY]], 
func.func @shared_weight_in_another_block_is_stored_again() {
  %y = plan.output 0 "y" !vector
  %a = plan.weight 512 layout [d0] dense<1> : tensor<4xi32>
  %b = plan.weight 256 layout [d0] dense<2> : tensor<4xi32>
  %c = plan.weight 512 layout [d0] dense<3> : tensor<4xi32>
  plan.dispatch reads(%a, %b) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%b, %c) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @large_weight_is_stored_once_and_apart
// CHECK:         plan.weight 64000000 at 0 layout
// CHECK-NEXT:    plan.weight 16 at 64000000 layout
// BLOCKS-LABEL: func @large_weight_is_stored_once_and_apart
// BLOCKS:         plan.weight 64000000 at 0 layout
// BLOCKS-NEXT:    plan.weight 16 at 0 block 1
// BLOCKS-NOT:     plan.weight
func.func @large_weight_is_stored_once_and_apart() {
  %y = plan.output 0 "y" !vector
  %large = plan.weight 64000000 layout [d0] dense<1> : tensor<16000000xi32>
  %small = plan.weight 16 layout [d0] dense<2> : tensor<4xi32>
  plan.dispatch reads(%small, %large) writes(%y) layouts [d0, d0, d0] {
    ^bb0(%v0: !vector, %v1: !vector): nn.yield %v0 : !vector
  }
  plan.dispatch reads(%large) writes(%y) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// -----

!vector = !nn.tensor<[4], i32>

// BLOCKS-LABEL: func @first_segment
// CHECK-LABEL: func @first_segment
// CHECK:         plan.weight 256 at 0
func.func @first_segment() {
  %weight = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %y = plan.output 0 "y" !vector
  plan.dispatch reads(%weight) writes(%y) layouts [d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// CHECK-LABEL: func @later_segment_shares_an_equal_weight
// CHECK:         plan.weight 256 at 0
func.func @later_segment_shares_an_equal_weight() {
  %weight = plan.weight 256 layout [d0] dense<1> : tensor<4xi32>
  %y = plan.output 0 "y" !vector
  plan.dispatch reads(%weight) writes(%y) layouts [d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}

// CHECK-LABEL: func @another_layout_is_another_weight
// CHECK:         plan.weight 256 at 256
func.func @another_layout_is_another_weight() {
  %weight = plan.weight 256 layout [3 - d0] dense<1> : tensor<4xi32>
  %y = plan.output 0 "y" !vector
  plan.dispatch reads(%weight) writes(%y) layouts [3 - d0, d0] {
  ^bb0(%a: !vector):
    nn.yield %a : !vector
  }
  return
}
