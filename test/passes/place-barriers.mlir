// RUN: vkmlc-opt %s --place-barriers --verify-plan | FileCheck %s --implicit-check-not=plan.barrier

!vector = !nn.tensor<[4], i32>

// CHECK-LABEL: func @read_waits_for_write
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @read_waits_for_write() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @reuse_of_bytes_waits_for_their_reader
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @reuse_of_bytes_waits_for_their_reader() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 512 at 0
  %b = plan.alloc 16 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @parts_of_one_buffer_are_written_in_turn
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @parts_of_one_buffer_are_written_in_turn() {
  %x = plan.input 0 "x" !vector
  %joined = plan.alloc 32 at 0
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%x) writes(%joined) layouts [d0, d0 + 4] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  return
}

// CHECK-LABEL: func @adjacent_buffers_and_shared_reads_need_no_barrier
// CHECK:         return
func.func @adjacent_buffers_and_shared_reads_need_no_barrier() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 256 at 0
  %b = plan.alloc 256 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @equal_offsets_in_different_spaces_need_no_barrier
// CHECK:         return
func.func @equal_offsets_in_different_spaces_need_no_barrier() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %w = plan.weight 16 at 0 layout [d0] dense<1> : tensor<4xi32>
  %a = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%w) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @one_barrier_serves_all_earlier_writes
// CHECK:         plan.dispatch
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
// CHECK:         plan.dispatch
func.func @one_barrier_serves_all_earlier_writes() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %z = plan.output 1 "z" !vector
  %a = plan.alloc 16 at 0
  %b = plan.alloc 16 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%y) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%b) writes(%z) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}
