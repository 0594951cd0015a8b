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

// CHECK-LABEL: func @one_offset_in_two_slots_needs_no_barrier
// CHECK-COUNT-2: plan.dispatch
func.func @one_offset_in_two_slots_needs_no_barrier() {
  %x = plan.input 0 "x" !vector
  %a = plan.alloc 16 at 0
  %b = plan.alloc 16 at 0 slot 1
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @write_inside_a_shared_binding_waits_for_its_reader
// CHECK:         plan.barrier
// CHECK-NEXT:    shares_arena_binding
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @write_inside_a_shared_binding_waits_for_its_reader() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 0 bound_together
  %b = plan.alloc 16 at 512 bound_together
  %c = plan.alloc 16 at 256
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a, %b) writes(%y) layouts [d0, d0, d0] shares_arena_binding {
    ^bb0(%v: !vector, %w: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%x) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

// CHECK-LABEL: func @shared_binding_waits_for_a_write_in_a_slot_that_it_spans
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    shares_arena_binding
func.func @shared_binding_waits_for_a_write_in_a_slot_that_it_spans() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 256 bound_together
  %b = plan.alloc 16 at 0 slot 2 bound_together
  %c = plan.alloc 16 at 0 slot 1
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a, %b) writes(%y) layouts [d0, d0, d0] shares_arena_binding {
    ^bb0(%v: !vector, %w: !vector): nn.yield %v : !vector
  }
  return
}

// CHECK-LABEL: func @write_beside_a_shared_binding_needs_no_barrier
// CHECK:         plan.barrier
// CHECK-NEXT:    shares_arena_binding
func.func @write_beside_a_shared_binding_needs_no_barrier() {
  %x = plan.input 0 "x" !vector
  %y = plan.output 0 "y" !vector
  %a = plan.alloc 16 at 256 bound_together
  %b = plan.alloc 16 at 0 slot 1 bound_together
  %c = plan.alloc 16 at 0
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  plan.dispatch reads(%a, %b) writes(%y) layouts [d0, d0, d0] shares_arena_binding {
    ^bb0(%v: !vector, %w: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%x) writes(%c) layouts [d0, d0] { ^bb0(%v: !vector): nn.yield %v : !vector }
  return
}

!some = !nn.tensor<[N], i32>
!past = !nn.tensor<[P], i32>

// CHECK-LABEL: func @turns_in_a_slot_are_kept_apart
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @turns_in_a_slot_are_kept_apart() {
  %x = plan.input 0 "x" !some
  %a = plan.alloc 4*N at 0 slot 1
  %b = plan.alloc 8*N at 0 slot 1
  plan.dispatch reads(%x) writes(%a) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  plan.dispatch reads(%x) writes(%b) layouts [d0, d0] { ^bb0(%v: !some): nn.yield %v : !some }
  return
}

// CHECK-LABEL: func @read_of_state_waits_for_its_growth
// CHECK:         plan.dispatch
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch
func.func @read_of_state_waits_for_its_growth() {
  %x = plan.input 0 "x" !vector
  %past = plan.input 1 "past" !past
  %y = plan.output 0 "y" !nn.tensor<[P + 4], i32> feeds 1 grows 0 holds !past
  %a = plan.alloc 4*P at 0
  plan.dispatch reads(%x) writes(%y) layouts [d0, P + d0] {
    ^bb0(%v: !vector): nn.yield %v : !vector
  }
  plan.dispatch reads(%y) writes(%a) layouts [d0, d0] { ^bb0(%v: !past): nn.yield %v : !past }
  return
}
