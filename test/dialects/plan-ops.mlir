// RUN: vkmlc-opt %s | vkmlc-opt | FileCheck %s
// RUN: vkmlc-opt %s --mlir-print-op-generic | vkmlc-opt | FileCheck %s

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @buffers_round_trip
// CHECK-NEXT:    plan.input 0 "image" !nn.tensor<[N{1 to 8}, "dim 1", H*W], f32>
// CHECK-NEXT:    plan.output 1 "scores" !nn.tensor<[4], i32>
// CHECK-NEXT:    plan.alloc 48{{$}}
// CHECK-NEXT:    plan.alloc 48 at 256
// CHECK-NEXT:    plan.weight 40 layout [d0] dense<[1, 2]> : tensor<2xi32>
// CHECK-NEXT:    plan.weight 40 at 512 layout [d0] dense<[3, 4]> : tensor<2xi32>
func.func @buffers_round_trip() {
  %0 = plan.input 0 "image" !nn.tensor<[N{1 to 8}, "dim 1", W*H], f32>
  %1 = plan.output 1 "scores" !vector
  %2 = plan.alloc 48
  %3 = plan.alloc 48 at 256
  %4 = plan.weight 40 layout [d0] dense<[1, 2]> : tensor<2xi32>
  %5 = plan.weight 40 at 512 layout [d0] dense<[3, 4]> : tensor<2xi32>
  return
}

// CHECK-LABEL: func @dispatches_and_barriers_round_trip
// CHECK-NEXT:    %[[T:.+]] = plan.alloc
// CHECK-NEXT:    %[[Y:.+]] = plan.output
// CHECK-NEXT:    plan.dispatch reads() writes(%[[T]]) layouts [d0] {
// CHECK-NEXT:      %[[ONE:.+]] = nn.constant dense<1>
// CHECK-NEXT:      nn.yield %[[ONE]] :
// CHECK-NEXT:    }
// CHECK-NEXT:    plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[T]]) writes(%[[Y]], %[[T]])
// CHECK-SAME:        layouts [d0, floordiv(d0, 2) + 2*mod(d0, 2), d0 + 4] {
// CHECK-NEXT:    ^bb0(%[[A:.+]]: !nn.tensor<[4], i32>):
// CHECK-NEXT:      %[[B:.+]] = nn.elementwise neg %[[A]]
// CHECK-NEXT:      nn.yield %[[B]], %[[A]] :
func.func @dispatches_and_barriers_round_trip() {
  %t = plan.alloc 64
  %y = plan.output 0 "y" !vector
  plan.dispatch reads() writes(%t) layouts [d0] {
    %one = nn.constant dense<1> : tensor<4xi32>
    nn.yield %one : !vector
  }
  plan.barrier
  plan.dispatch reads(%t) writes(%y, %t) layouts [d0, mod(d0, 2)*2 + floordiv(d0, 2), 4 + d0] {
  ^bb0(%a: !vector):
    %b = nn.elementwise neg %a : !vector -> !vector
    nn.yield %b, %a : !vector, !vector
  }
  return
}

// CHECK-LABEL: func @slots_blocks_and_state_round_trip
// CHECK-NEXT:    plan.output 0 "h" !nn.tensor<[4], i32> feeds 0{{$}}
// CHECK-NEXT:    plan.output 1 "keys" !nn.tensor<[P + 1], f32> feeds 2 grows 0
// CHECK-NEXT:    plan.alloc 4*N + 32{{$}}
// CHECK-NEXT:    plan.alloc N at 0 slot 2 bound_together
// CHECK-NEXT:    plan.weight 40 at 256 block 1 layout [d0]
// CHECK-NEXT:    layouts [d0, d0] shares_arena_binding {
func.func @slots_blocks_and_state_round_trip() {
  %h = plan.output 0 "h" !vector feeds 0
  %keys = plan.output 1 "keys" !nn.tensor<[P + 1], f32> feeds 2 grows 0
  %a = plan.alloc 32 + 4*N
  %b = plan.alloc N at 0 slot 2 bound_together
  %w = plan.weight 40 at 256 block 1 layout [d0] dense<[3, 4]> : tensor<2xi32>
  plan.dispatch reads(%b) writes(%h) layouts [d0, d0] shares_arena_binding {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// CHECK-LABEL: func @halves_and_overlaps_round_trip
// CHECK-NEXT:    plan.alloc fp16 40 at 0
// CHECK-NEXT:    plan.weight fp16 36 layout [d0]
// CHECK-NEXT:    layouts [d0, d0] overlaps {
func.func @halves_and_overlaps_round_trip() {
  %t = plan.alloc fp16 40 at 0
  %w = plan.weight fp16 36 layout [d0] dense<[3.0, 4.0]> : tensor<2xf32>
  plan.dispatch reads(%w) writes(%t) layouts [d0, d0] overlaps {
    ^bb0(%v: !nn.tensor<[2], f32>): nn.yield %v : !nn.tensor<[2], f32>
  }
  return
}
