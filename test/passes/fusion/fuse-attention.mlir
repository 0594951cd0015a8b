// RUN: vkmlc-opt %s --fuse | FileCheck %s --implicit-check-not=nn.fused

// Queries, keys and values are !x, and scores are !s.
!x = !nn.tensor<[N, 8], f32>
!s = !nn.tensor<[N, N], f32>
!row = !nn.tensor<[1, N], f32>

// CHECK-LABEL: func @attention_is_one_kernel_with_its_epilogue
// CHECK-NEXT:    nn.fused %arg0, %arg1, %arg2 :
// CHECK:           nn.contract
// CHECK-NEXT:      nn.elementwise tanh
// CHECK-NEXT:      nn.softmax
// CHECK-NEXT:      nn.contract
// CHECK-NEXT:      nn.elementwise neg
func.func @attention_is_one_kernel_with_its_epilogue(%q: !x, %k: !x, %v: !x) -> !x {
  %s = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !s
  %t = nn.elementwise tanh %s : !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %m = nn.contract "qk,kd->qd" %p, %v : !s, !x -> !x
  %y = nn.elementwise neg %m : !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @queries_are_computed_in_the_kernel_and_keys_before_it
// CHECK-NEXT:    %[[K:.+]] = nn.fused %arg0 :
// CHECK:           nn.elementwise cos
// CHECK:         nn.fused %arg0, %[[K]] :
// CHECK:           nn.elementwise sin
func.func @queries_are_computed_in_the_kernel_and_keys_before_it(%x: !x) -> !x {
  %q = nn.elementwise sin %x : !x -> !x
  %k = nn.elementwise cos %x : !x -> !x
  %s = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @mask_is_computed_in_each_kernel
// CHECK-NEXT:    %[[FIRST:.+]] = nn.fused %arg0 :
// CHECK:           nn.iota
// CHECK-NEXT:      nn.elementwise log
// CHECK:         nn.fused %[[FIRST]] :
// CHECK:           nn.iota
// CHECK-NEXT:      nn.elementwise log
func.func @mask_is_computed_in_each_kernel(%x: !x) -> !x {
  %causal = nn.iota max(d0 - d1 + 1, 0) : !s
  %mask = nn.elementwise log %causal : !s -> !s
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %h = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  %s2 = nn.contract "qd,kd->qk" %h, %h : !x, !x -> !s
  %t2 = nn.elementwise add %s2, %mask : !s, !s -> !s
  %p2 = nn.softmax %t2 [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p2, %h : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @mask_of_keys_alone_is_stored
// CHECK-NEXT:    %[[MASK:.+]] = nn.fused %arg1 :
// CHECK:         nn.fused %arg0, %[[MASK]] :
func.func @mask_of_keys_alone_is_stored(%x: !x, %keep: !row) -> !x {
  %mask = nn.elementwise log %keep : !row -> !row
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !row -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

!table = !nn.tensor<[16000000], f32>
!ids = !nn.tensor<[N, N], i32>

// CHECK-LABEL: func @mask_from_a_large_table_is_stored
// CHECK-NEXT:    %[[MASK:.+]] = nn.fused %arg1, %arg2 :
// CHECK:         nn.fused %arg0, %[[MASK]] :
func.func @mask_from_a_large_table_is_stored(%x: !x, %table: !table, %ids: !ids) -> !x {
  %picks = nn.gather %table, %ids axis 0 : !table, !ids -> !s
  %mask = nn.elementwise copy %picks : !s -> !s
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @mask_behind_a_long_index_is_stored
// CHECK-NEXT:    %[[MASK:.+]] = nn.fused %arg1 :
// CHECK:         nn.fused %arg0, %[[MASK]] :
func.func @mask_behind_a_long_index_is_stored(%x: !x, %keep: !s) -> !x {
  %m0 = nn.elementwise log %keep : !s -> !s
  %m1 = nn.view %m0 [mod(3*d0 + d1, N), mod(d0 + 5*floordiv(d1, 2), N)] : !s -> !s
  %m2 = nn.view %m1 [mod(3*d0 + d1, N), mod(d0 + 5*floordiv(d1, 2), N)] : !s -> !s
  %m3 = nn.view %m2 [mod(3*d0 + d1, N), mod(d0 + 5*floordiv(d1, 2), N)] : !s -> !s
  %m4 = nn.view %m3 [mod(3*d0 + d1, N), mod(d0 + 5*floordiv(d1, 2), N)] : !s -> !s
  %m5 = nn.view %m4 [mod(3*d0 + d1, N), mod(d0 + 5*floordiv(d1, 2), N)] : !s -> !s
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %t = nn.elementwise add %s, %m5 : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @scores_with_another_reader_are_stored
// CHECK-COUNT-3: nn.fused
func.func @scores_with_another_reader_are_stored(%x: !x) -> (!x, !s) {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y, %s : !x, !s
}

// CHECK-LABEL: func @weights_with_another_reader_are_stored
// CHECK-COUNT-3: nn.fused
func.func @weights_with_another_reader_are_stored(%x: !x) -> (!x, !s) {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y, %p : !x, !s
}

// CHECK-LABEL: func @scores_read_at_two_places_are_stored
// CHECK-COUNT-3: nn.fused
func.func @scores_read_at_two_places_are_stored(%x: !x) -> !x {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %mirrored = nn.transpose %s [1, 0] : !s -> !s
  %t = nn.elementwise add %s, %mirrored : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @softmax_over_queries_is_no_attention
// CHECK-COUNT-3: nn.fused
func.func @softmax_over_queries_is_no_attention(%x: !x) -> !x {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [0] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @transposed_weights_are_no_attention
// CHECK-COUNT-3: nn.fused
func.func @transposed_weights_are_no_attention(%x: !x) -> !x {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %t = nn.transpose %p [1, 0] : !s -> !s
  %y = nn.contract "qk,kd->qd" %t, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @transposed_softmax_over_keys_is_attention
// CHECK-NEXT:    nn.fused
func.func @transposed_softmax_over_keys_is_attention(%x: !x) -> !x {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [0] : !s -> !s
  %t = nn.transpose %p [1, 0] : !s -> !s
  %y = nn.contract "qk,kd->qd" %t, %x : !s, !x -> !x
  return %y : !x
}

!wide = !nn.tensor<[N, 257], f32>

// CHECK-LABEL: func @long_queries_are_attention_too
// CHECK-NEXT:    nn.fused
// CHECK-NOT:     nn.fused
func.func @long_queries_are_attention_too(%x: !x, %q: !wide) -> !x {
  %s = nn.contract "qd,kd->qk" %q, %q : !wide, !wide -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @values_of_symbolic_length_are_no_attention
// CHECK-COUNT-3: nn.fused
!any = !nn.tensor<[N, D], f32>
func.func @values_of_symbolic_length_are_no_attention(%x: !x, %v: !any) -> !any {
  %s = nn.contract "qd,kd->qk" %x, %x : !x, !x -> !s
  %p = nn.softmax %s [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %v : !s, !any -> !any
  return %y : !any
}

!codes = !nn.tensor<[N, 8], i32>

// The kernel sums its products as floats.
// CHECK-LABEL: func @integer_scores_are_no_attention
// CHECK-COUNT-3: nn.fused
func.func @integer_scores_are_no_attention(%x: !x, %q: !codes) -> !x {
  %s = nn.contract "qd,kd->qk" %q, %q : !codes, !codes -> !ids
  %t = nn.elementwise cast %s : !ids -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %x : !s, !x -> !x
  return %y : !x
}

!head = !nn.tensor<[8, 8], f32>

// CHECK-LABEL: func @product_belongs_to_only_one_attention
// CHECK-COUNT-3: nn.fused
func.func @product_belongs_to_only_one_attention(%x: !head) -> !head {
  %s = nn.contract "qd,kd->qk" %x, %x : !head, !head -> !head
  %p = nn.softmax %s [1] : !head -> !head
  %s2 = nn.contract "qk,kd->qd" %p, %x : !head, !head -> !head
  %p2 = nn.softmax %s2 [1] : !head -> !head
  %y = nn.contract "qk,kd->qd" %p2, %x : !head, !head -> !head
  return %y : !head
}

// CHECK-LABEL: func @arena_shares_a_binding_where_buffers_run_out
// CHECK-NEXT:    %[[KV:.+]]:2 = nn.fused %arg0 :
// CHECK:         nn.fused %arg0, %[[KV]]#0, %arg1, %[[KV]]#1 {nn.shares_arena_binding} :
func.func @arena_shares_a_binding_where_buffers_run_out(%x: !x, %mask: !s) -> !x {
  %k = nn.elementwise exp %x : !x -> !x
  %v = nn.elementwise neg %k : !x -> !x
  %s = nn.contract "qd,kd->qk" %x, %k : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %v : !s, !x -> !x
  return %y : !x
}

// CHECK-LABEL: func @outputs_do_not_share_the_binding_of_the_arena
// CHECK-NEXT:    %[[MASK:.+]] = nn.fused %arg1 :
// CHECK:         %[[X:.+]]:3 = nn.fused %arg0 :
// CHECK:         nn.fused %[[X]]#0, %[[X]]#1, %[[MASK]], %[[X]]#2 {nn.shares_arena_binding} :
func.func @outputs_do_not_share_the_binding_of_the_arena(%x: !x, %mask: !s) -> (!x, !x, !x) {
  %k = nn.elementwise exp %x : !x -> !x
  %v = nn.elementwise neg %k : !x -> !x
  %s = nn.contract "qd,kd->qk" %x, %k : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %v : !s, !x -> !x
  return %y, %k, %v : !x, !x, !x
}

// CHECK-LABEL: func @smallest_inputs_are_copied_where_buffers_run_out
// CHECK-DAG:     %[[K:.+]] = nn.fused %arg1 :
// CHECK-DAG:     %[[Q:.+]] = nn.fused %arg0 :
// CHECK:         nn.fused %[[Q]], %[[K]], %arg3, %arg2 {nn.shares_arena_binding} :
func.func @smallest_inputs_are_copied_where_buffers_run_out(%q: !x, %k: !x, %v: !x, %mask: !s)
    -> !x {
  %s = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !s
  %t = nn.elementwise add %s, %mask : !s, !s -> !s
  %p = nn.softmax %t [1] : !s -> !s
  %y = nn.contract "qk,kd->qd" %p, %v : !s, !x -> !x
  return %y : !x
}
