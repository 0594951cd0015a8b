// RUN: vkmlc-opt %s --merge-equal-ops | FileCheck %s
// RUN: vkmlc-opt %s --merge-equal-ops --mlir-print-debuginfo --mlir-print-local-scope \
// RUN:   | FileCheck %s --check-prefix=NODES

!x = !nn.tensor<[4, 4], f32>
!rows = !nn.tensor<[4], f32>
!column = !nn.tensor<[4, 1], f32>
!row = !nn.tensor<[1, 4], f32>
!i = !nn.tensor<[4], i32>
!b = !nn.tensor<[4, 4], i1>

// CHECK-LABEL: func @equal_products_of_equal_weights_merge
// CHECK-NEXT:    nn.constant dense_resource<first>
// CHECK-NEXT:    nn.elementwise tanh
// CHECK-NEXT:    nn.transpose
// CHECK-NEXT:    %[[P:.+]] = nn.contract
// CHECK-NEXT:    return %[[P]], %[[P]] :
// NODES-LABEL: func @equal_products_of_equal_weights_merge
// NODES:         nn.transpose {{.*}} loc(fused["t1"("Transpose"), "t2"("Transpose")])
// NODES-NEXT:    nn.contract {{.*}} loc(fused["p1"("MatMul"), "p2"("MatMul")])
func.func @equal_products_of_equal_weights_merge(%x: !x) -> (!rows, !rows) {
  %v = nn.constant dense_resource<first> : tensor<4xf32>
  %w = nn.constant dense_resource<same> : tensor<4xf32>
  %a1 = nn.elementwise tanh %x : !x -> !x
  %t1 = nn.transpose %a1 [1, 0] : !x -> !x loc("t1"("Transpose"))
  %p1 = nn.contract "mk,k->m" %t1, %v : !x, !rows -> !rows loc("p1"("MatMul"))
  %a2 = nn.elementwise tanh %x : !x -> !x
  %t2 = nn.transpose %a2 [1, 0] : !x -> !x loc("t2"("Transpose"))
  %p2 = nn.contract "mk,k->m" %t2, %w : !x, !rows -> !rows loc("p2"("MatMul"))
  return %p1, %p2 : !rows, !rows
}

// CHECK-LABEL: func @what_differs_stays_and_equal_weights_share_their_bytes
// CHECK-COUNT-2: nn.constant dense_resource<first>
// CHECK-NEXT:    nn.constant dense_resource<negative_zero>
// CHECK-COUNT-4: nn.contract
func.func @what_differs_stays_and_equal_weights_share_their_bytes(%x: !x) -> (!rows, !rows, !rows, !rows) {
  %u = nn.constant dense_resource<first> : tensor<4xf32>
  %v = nn.constant dense_resource<same> : tensor<4xf32>
  %w = nn.constant dense_resource<negative_zero> : tensor<4xf32>
  %0 = nn.contract "mk,k->m" %x, %u : !x, !rows -> !rows
  %1 = nn.contract "km,k->m" %x, %v : !x, !rows -> !rows
  %2 = nn.contract "mk,k->m" %x, %w : !x, !rows -> !rows
  %3 = nn.contract "mk,k->m" %x, %u : !x, !rows -> !rows loc(fused<f16>["half"("MatMul")])
  return %0, %1, %2, %3 : !rows, !rows, !rows, !rows
}

// CHECK-LABEL: func @a_stored_result_merges_and_its_views_do_not
// CHECK-NEXT:    %[[A:.+]] = nn.elementwise tanh
// CHECK-NEXT:    nn.transpose %[[A]]
// CHECK-NEXT:    nn.contract
// CHECK-NEXT:    nn.transpose %[[A]]
func.func @a_stored_result_merges_and_its_views_do_not(%x: !x, %v: !x, %w: !x) -> (!x, !x) {
  %a1 = nn.elementwise tanh %x : !x -> !x
  %t1 = nn.transpose %a1 [1, 0] : !x -> !x
  %p1 = nn.contract "mk,kn->mn" %t1, %v : !x, !x -> !x
  %a2 = nn.elementwise tanh %x : !x -> !x
  %t2 = nn.transpose %a2 [1, 0] : !x -> !x
  %p2 = nn.contract "mk,kn->mn" %t2, %w : !x, !x -> !x
  return %p1, %p2 : !x, !x
}

// CHECK-LABEL: func @work_in_a_readers_loads_stays
// CHECK-COUNT-2: nn.elementwise abs
func.func @work_in_a_readers_loads_stays(%x: !x) -> (!rows, !rows) {
  %a1 = nn.elementwise abs %x : !x -> !x
  %a2 = nn.elementwise abs %x : !x -> !x
  %0 = nn.reduce add %a1 [0] : !x -> !rows
  %1 = nn.reduce add %a2 [1] : !x -> !rows
  return %0, %1 : !rows, !rows
}

// CHECK-LABEL: func @attentions_keep_their_scores_and_share_a_stored_mask
// CHECK-NEXT:    %[[MASK:.+]] = nn.elementwise log
// CHECK-NEXT:    %[[S:.+]] = nn.contract
// CHECK-NEXT:    nn.elementwise add %[[S]], %[[MASK]]
// CHECK-NEXT:    nn.softmax
// CHECK-NEXT:    nn.contract
// CHECK-NEXT:    %[[S:.+]] = nn.contract
// CHECK-NEXT:    nn.elementwise add %[[S]], %[[MASK]]
// CHECK-NEXT:    nn.softmax
// CHECK-NEXT:    nn.contract
func.func @attentions_keep_their_scores_and_share_a_stored_mask(%q: !x, %k: !x, %v: !x, %w: !x, %seen: !row) -> (!x, !x) {
  %m1 = nn.elementwise log %seen : !row -> !row
  %s1 = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !x
  %a1 = nn.elementwise add %s1, %m1 : !x, !row -> !x
  %p1 = nn.softmax %a1 [1] : !x -> !x
  %y1 = nn.contract "qk,kd->qd" %p1, %v : !x, !x -> !x
  %m2 = nn.elementwise log %seen : !row -> !row
  %s2 = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !x
  %a2 = nn.elementwise add %s2, %m2 : !x, !row -> !x
  %p2 = nn.softmax %a2 [1] : !x -> !x
  %y2 = nn.contract "qk,kd->qd" %p2, %w : !x, !x -> !x
  return %y1, %y2 : !x, !x
}

// CHECK-LABEL: func @a_whole_attention_merges
// CHECK-NEXT:    nn.contract
// CHECK-NEXT:    nn.softmax
// CHECK-NEXT:    %[[Y:.+]] = nn.contract
// CHECK-NEXT:    return %[[Y]], %[[Y]] :
func.func @a_whole_attention_merges(%q: !x, %k: !x, %v: !x) -> (!x, !x) {
  %s1 = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !x
  %p1 = nn.softmax %s1 [1] : !x -> !x
  %y1 = nn.contract "qk,kd->qd" %p1, %v : !x, !x -> !x
  %s2 = nn.contract "qd,kd->qk" %q, %k : !x, !x -> !x
  %p2 = nn.softmax %s2 [1] : !x -> !x
  %y2 = nn.contract "qk,kd->qd" %p2, %v : !x, !x -> !x
  return %y1, %y2 : !x, !x
}

// CHECK-LABEL: func @one_norm_sums_a_row_once
// CHECK:         nn.reduce add
// CHECK-NOT:     nn.reduce
// CHECK:         return
func.func @one_norm_sums_a_row_once(%x: !x) -> !x {
  %s1 = nn.reduce add %x [1] : !x -> !rows
  %c1 = nn.reshape %s1 : !rows -> !column
  %centred = nn.elementwise sub %x, %c1 : !x, !column -> !x
  %s2 = nn.reduce add %x [1] : !x -> !rows
  %c2 = nn.reshape %s2 : !rows -> !column
  %y = nn.elementwise div %centred, %c2 : !x, !column -> !x
  return %y : !x
}

// CHECK-LABEL: func @two_norms_and_an_output_keep_their_own_sums
// CHECK-COUNT-3: nn.reduce add
func.func @two_norms_and_an_output_keep_their_own_sums(%x: !x) -> (!x, !x, !rows) {
  %s1 = nn.reduce add %x [1] : !x -> !rows
  %c1 = nn.reshape %s1 : !rows -> !column
  %y1 = nn.elementwise sub %x, %c1 : !x, !column -> !x
  %s2 = nn.reduce add %x [1] : !x -> !rows
  %c2 = nn.reshape %s2 : !rows -> !column
  %y2 = nn.elementwise div %x, %c2 : !x, !column -> !x
  %s3 = nn.reduce add %x [1] : !x -> !rows
  return %y1, %y2, %s3 : !x, !x, !rows
}

// CHECK-LABEL: func @a_check_merges_only_with_the_same_check
// CHECK-NEXT:    %[[A:.+]] = nn.gather {{.*}} axis 0 :
// CHECK-NEXT:    %[[B:.+]] = nn.gather {{.*}} {nn.failure = "out of range"}
// CHECK-NEXT:    %[[C:.+]] = nn.elementwise require {{.*}} {nn.failure = "one"}
// CHECK-NEXT:    %[[D:.+]] = nn.elementwise require {{.*}} {nn.failure = "another"}
// CHECK-NEXT:    return %[[A]], %[[B]], %[[B]], %[[C]], %[[D]] :
func.func @a_check_merges_only_with_the_same_check(%x: !x, %i: !i, %holds: !b) -> (!x, !x, !x, !x, !x) {
  %0 = nn.gather %x, %i axis 0 : !x, !i -> !x
  %1 = nn.gather %x, %i axis 0 {nn.failure = "out of range"} : !x, !i -> !x
  %2 = nn.gather %x, %i axis 0 {nn.failure = "out of range"} : !x, !i -> !x
  %3 = nn.elementwise require %holds, %x {nn.failure = "one"} : !b, !x -> !x
  %4 = nn.elementwise require %holds, %x {nn.failure = "another"} : !b, !x -> !x
  return %0, %1, %2, %3, %4 : !x, !x, !x, !x, !x
}

{-#
  dialect_resources: {
    builtin: {
      first: "0x04000000000000000000803F0000004000004040",
      same: "0x04000000000000000000803F0000004000004040",
      negative_zero: "0x04000000000000800000803F0000004000004040"
    }
  }
#-}
