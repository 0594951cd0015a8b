// RUN: vkmlc-opt %s | vkmlc-opt | FileCheck %s
// RUN: vkmlc-opt %s --mlir-print-op-generic | vkmlc-opt | FileCheck %s

!scalar = !nn.tensor<[], f32>
!row = !nn.tensor<[1, 3], f32>
!matrix = !nn.tensor<[2, 3], f32>
!mask = !nn.tensor<[2, 3], i1>

// CHECK-LABEL: @every_element_type_round_trips
// CHECK-SAME:    <[], f16>, {{.*}}<[], bf16>, {{.*}}<[], f32>, {{.*}}<[], f64>, {{.*}}<[], i1>,
// CHECK-SAME:    <[], i8>, {{.*}}<[], i16>, {{.*}}<[], i32>, {{.*}}<[], i64>,
// CHECK-SAME:    <[], ui8>, {{.*}}<[], ui16>, {{.*}}<[], ui32>, {{.*}}<[], ui64>)
func.func private @every_element_type_round_trips(
    !nn.tensor<[], f16>, !nn.tensor<[], bf16>, !scalar, !nn.tensor<[], f64>, !nn.tensor<[], i1>,
    !nn.tensor<[], i8>, !nn.tensor<[], i16>, !nn.tensor<[], i32>, !nn.tensor<[], i64>,
    !nn.tensor<[], ui8>, !nn.tensor<[], ui16>, !nn.tensor<[], ui32>, !nn.tensor<[], ui64>)

// CHECK-LABEL: func @known_values_round_trip
// CHECK-NEXT:    nn.constant dense<[1, 2]> : tensor<2xi64>
// CHECK-NEXT:    nn.constant dense_resource<blob> : tensor<2xi8>
// CHECK-NEXT:    nn.sizes [N, 3] : !nn.tensor<[2], i64>
func.func @known_values_round_trip() -> (!nn.tensor<[2], i64>, !nn.tensor<[2], i8>) {
  %inline = nn.constant dense<[1, 2]> : tensor<2xi64>
  %blob = nn.constant dense_resource<blob> : tensor<2xi8>
  %sizes = nn.sizes [N, 3] : !nn.tensor<[2], i64>
  return %inline, %blob : !nn.tensor<[2], i64>, !nn.tensor<[2], i8>
}

// CHECK-LABEL: func @views_round_trip
// CHECK-NEXT:    nn.reshape %arg0 : !nn.tensor<[2, 3], f32> -> !nn.tensor<[6], f32>
// CHECK-NEXT:    nn.transpose %arg0 [1, 0] : {{.*}} -> !nn.tensor<[3, 2], f32>
// CHECK-NEXT:    nn.broadcast %arg1 : !nn.tensor<[1, 3], f32> -> !nn.tensor<[N, 3], f32>
// CHECK-NEXT:    nn.view %arg0 [1, -d0 + 2] : {{.*}} -> !nn.tensor<[3], f32>
// CHECK-NEXT:    nn.view %arg0 [d0, d1 - 1] fill %arg2 : {{.*}} -> !nn.tensor<[2, 5], f32>
// CHECK-NEXT:    nn.gather %arg0, %arg3 axis 1 : {{.*}} -> !nn.tensor<[2, 4, 5], f32>
// CHECK-NEXT:    nn.concat %arg0, %arg1 axis 0 : {{.*}} -> !nn.tensor<[3, 3], f32>
func.func @views_round_trip(%x: !matrix, %row: !row, %fill: !scalar, %i: !nn.tensor<[4, 5], i32>) {
  %0 = nn.reshape %x : !matrix -> !nn.tensor<[6], f32>
  %1 = nn.transpose %x [1, 0] : !matrix -> !nn.tensor<[3, 2], f32>
  %2 = nn.broadcast %row : !row -> !nn.tensor<[N, 3], f32>
  %3 = nn.view %x [1, 2 - d0] : !matrix -> !nn.tensor<[3], f32>
  %4 = nn.view %x [d0, d1 - 1] fill %fill : !matrix, !scalar -> !nn.tensor<[2, 5], f32>
  %5 = nn.gather %x, %i axis 1 : !matrix, !nn.tensor<[4, 5], i32> -> !nn.tensor<[2, 4, 5], f32>
  %6 = nn.concat %x, %row axis 0 : !matrix, !row -> !nn.tensor<[3, 3], f32>
  return
}

// CHECK-LABEL: func @computation_round_trips
// CHECK-NEXT:    %[[LESS:.+]] = nn.elementwise less_equal %arg1, %arg0 : {{.*}} -> !nn.tensor<[2, 3], i1>
// CHECK-NEXT:    nn.elementwise select %[[LESS]], %arg0, %arg1 : {{.*}} -> !nn.tensor<[2, 3], f32>
// CHECK-NEXT:    nn.elementwise cast %arg0 : {{.*}} -> !nn.tensor<[2, 3], ui8>
// CHECK-NEXT:    nn.reduce max %arg0 [0] : {{.*}} -> !nn.tensor<[3], f32>
// CHECK-NEXT:    nn.softmax %arg0 [0, 1] : {{.*}} -> !nn.tensor<[2, 3], f32>
// CHECK-NEXT:    nn.contract "mk,nk->nm" %arg0, %arg1 : {{.*}} -> !nn.tensor<[1, 2], f32>
func.func @computation_round_trips(%x: !matrix, %row: !row) {
  %0 = nn.elementwise less_equal %row, %x : !row, !matrix -> !mask
  %1 = nn.elementwise select %0, %x, %row : !mask, !matrix, !row -> !matrix
  %2 = nn.elementwise cast %x : !matrix -> !nn.tensor<[2, 3], ui8>
  %3 = nn.reduce max %x [0] : !matrix -> !nn.tensor<[3], f32>
  %4 = nn.softmax %x [0, 1] : !matrix -> !matrix
  %5 = nn.contract "mk,nk->nm" %x, %row : !matrix, !row -> !nn.tensor<[1, 2], f32>
  return
}

!image = !nn.tensor<[N, 4, H, 10], f32>
!filter = !nn.tensor<[6, 2, 3, 3], f32>
// Down: (H + 1 + 1 - 3) / 2 + 1. Across: 10 + 0 + 2 - 5 + 1.
// CHECK-LABEL: func @conv_round_trips
// CHECK-NEXT:    nn.conv %arg0, %arg1 strides [2, 1] dilations [1, 2] pads [1, 0, 1, 2] groups 2
// CHECK-SAME:      -> !nn.tensor<[N, 6, floordiv(H + 1, 2), 8], f32>
func.func @conv_round_trips(%x: !image, %w: !filter) {
  %y = nn.conv %x, %w strides [2, 1] dilations [1, 2] pads [1, 0, 1, 2] groups 2
      : !image, !filter -> !nn.tensor<[N, 6, floordiv(H - 1, 2) + 1, 8], f32>
  return
}

// CHECK-LABEL: func @fused_round_trips
// CHECK-NEXT:    %{{.+}}:2 = nn.fused %arg0 : (!nn.tensor<[2, 3], f32>) -> (!nn.tensor<[2, 3], f32>, !nn.tensor<[2, 3], i1>) {
// CHECK-NEXT:    ^bb0(%[[A:.+]]: !nn.tensor<[2, 3], f32>):
// CHECK-NEXT:      %[[B:.+]] = nn.elementwise neg %[[A]] {nn.layout = #nn<exprs[d0 + 2*d1]>}
// CHECK-NEXT:      %[[C:.+]] = nn.elementwise less %[[A]], %[[B]]
// CHECK-NEXT:      nn.yield %[[B]], %[[C]] :
func.func @fused_round_trips(%x: !matrix) {
  %y:2 = nn.fused %x : (!matrix) -> (!matrix, !mask) {
  ^bb0(%a: !matrix):
    %b = nn.elementwise neg %a {nn.layout = #nn<exprs[d0 + 2*d1]>} : !matrix -> !matrix
    %c = nn.elementwise less %a, %b : !matrix, !matrix -> !mask
    nn.yield %b, %c : !matrix, !mask
  }
  return
}

// CHECK-LABEL: func @iota_round_trips
// CHECK-NEXT:    nn.iota past + d0 : !nn.tensor<[N], i64>
// CHECK-NEXT:    nn.iota -d0 + 3*d1 : !nn.tensor<[2, 3], f32>
// CHECK-NEXT:    nn.iota 7 : !nn.tensor<[], i32>
func.func @iota_round_trips() {
  %0 = nn.iota d0 + past : !nn.tensor<[N], i64>
  %1 = nn.iota 3*d1 - d0 : !matrix
  %2 = nn.iota 7 : !nn.tensor<[], i32>
  return
}

// CHECK-LABEL: func @guards_and_state_round_trip
// CHECK-SAME:    {nn.feeds = 0 : i64}
// CHECK-SAME:    nn.guards = [#nn.guard<-mod(N, 2), "N must be even">]
// CHECK-NEXT:    nn.reshape %arg0 : !nn.tensor<[N], f32> -> !nn.tensor<[floordiv(N, 2), 2], f32>
func.func @guards_and_state_round_trip(%x: !nn.tensor<[N], f32>)
    -> (!nn.tensor<[N], f32> {nn.feeds = 0})
    attributes {nn.guards = [#nn.guard<-mod(N, 2), "N must be even">]} {
  %pairs = nn.reshape %x : !nn.tensor<[N], f32> -> !nn.tensor<[floordiv(N, 2), 2], f32>
  return %x : !nn.tensor<[N], f32>
}

// CHECK-LABEL: func @kernel_of_rows_round_trips
// CHECK:         nn.softmax %{{.+}} [1] :
// CHECK-NEXT:    nn.reduce max
func.func @kernel_of_rows_round_trips(%x: !matrix) {
  %y = nn.fused %x : (!matrix) -> !matrix {
  ^bb0(%a: !matrix):
    %p = nn.softmax %a [1] : !matrix -> !matrix
    %peak = nn.reduce max %p [1] : !matrix -> !nn.tensor<[2], f32>
    %spread = nn.view %peak [d0] : !nn.tensor<[2], f32> -> !matrix
    nn.yield %spread : !matrix
  }
  return
}

// CHECK-LABEL: func @kernel_of_attention_round_trips
// CHECK-NEXT:    nn.fused %arg0 {nn.shares_arena_binding} :
// CHECK:         nn.softmax %{{.+}} [1] or_zeros :
func.func @kernel_of_attention_round_trips(%x: !matrix) {
  %y = nn.fused %x {nn.shares_arena_binding} : (!matrix) -> !matrix {
  ^bb0(%a: !matrix):
    %s = nn.contract "qd,kd->qk" %a, %a : !matrix, !matrix -> !nn.tensor<[2, 2], f32>
    %p = nn.softmax %s [1] or_zeros : !nn.tensor<[2, 2], f32> -> !nn.tensor<[2, 2], f32>
    %mix = nn.contract "qk,kd->qd" %p, %a : !nn.tensor<[2, 2], f32>, !matrix -> !matrix
    nn.yield %mix : !matrix
  }
  return
}

// CHECK: blob: "0x010000000709"
{-# dialect_resources: {builtin: {blob: "0x010000000709"}} #-}
