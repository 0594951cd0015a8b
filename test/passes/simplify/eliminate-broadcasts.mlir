// RUN: vkmlc-opt %s --eliminate-broadcasts | FileCheck %s

!cube = !nn.tensor<[4, 4, 4], f32>
!sheet = !nn.tensor<[1, 4, 4], f32>
!row = !nn.tensor<[1, 1, 4], f32>
!column = !nn.tensor<[1, 4, 1], f32>
!slab = !nn.tensor<[4, 4, 1], f32>
!batch = !nn.tensor<[N, 4, 4], f32>

// CHECK-LABEL: func @elementwise_reads_behind_a_chain
// CHECK-NEXT:    %[[Y:.+]] = nn.elementwise sub %arg1, %arg0 :
// CHECK-NEXT:    return %[[Y]]
func.func @elementwise_reads_behind_a_chain(%x: !cube, %row: !row) -> !cube {
  %s = nn.broadcast %row : !row -> !sheet
  %b = nn.broadcast %s : !sheet -> !cube
  %y = nn.elementwise sub %b, %x : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @axis_stretched_in_all_inputs_is_computed_once
// CHECK-NEXT:    %[[S:.+]] = nn.elementwise sub %arg0, %arg1 : {{.*}} -> !nn.tensor<[1, 4, 4], f32>
// CHECK-NEXT:    %[[Y:.+]] = nn.broadcast %[[S]] : {{.*}} -> !nn.tensor<[N, 4, 4], f32>
// CHECK-NEXT:    return %[[Y]]
func.func @axis_stretched_in_all_inputs_is_computed_once(%row: !row, %column: !column) -> !batch {
  %a = nn.broadcast %row : !row -> !batch
  %b = nn.broadcast %column : !column -> !batch
  %y = nn.elementwise sub %a, %b : !batch, !batch -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @cast_keeps_its_type
// CHECK-NEXT:    %[[C:.+]] = nn.elementwise cast %arg0 : {{.*}} -> !nn.tensor<[1, 1, 4], i32>
// CHECK-NEXT:    nn.broadcast %[[C]] : {{.*}} -> !nn.tensor<[4, 4, 4], i32>
func.func @cast_keeps_its_type(%row: !row) -> !nn.tensor<[4, 4, 4], i32> {
  %b = nn.broadcast %row : !row -> !cube
  %y = nn.elementwise cast %b : !cube -> !nn.tensor<[4, 4, 4], i32>
  return %y : !nn.tensor<[4, 4, 4], i32>
}

// CHECK-LABEL: func @right_operand_drops_its_batch_axis
// CHECK-NEXT:    %[[W:.+]] = nn.reshape %arg1 : {{.*}} -> !nn.tensor<[4, 4], f32>
// CHECK-NEXT:    nn.contract "bmk,kn->bmn" %arg0, %[[W]] :
func.func @right_operand_drops_its_batch_axis(%x: !batch, %w: !sheet) -> !batch {
  %b = nn.broadcast %w : !sheet -> !batch
  %y = nn.contract "bmk,bkn->bmn" %x, %b : !batch, !batch -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @left_operand_drops_its_batch_axis
// CHECK-NEXT:    %[[W:.+]] = nn.reshape %arg1 : {{.*}} -> !nn.tensor<[4, 4], f32>
// CHECK-NEXT:    nn.contract "mk,bkn->bmn" %[[W]], %arg0 :
func.func @left_operand_drops_its_batch_axis(%x: !cube, %w: !sheet) -> !cube {
  %b = nn.broadcast %w : !sheet -> !cube
  %y = nn.contract "bmk,bkn->bmn" %b, %x : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @one_operand_keeps_a_batch_axis_that_both_stretch
// CHECK-NEXT:    %[[A:.+]] = nn.broadcast %arg0
// CHECK-NEXT:    %[[B:.+]] = nn.reshape %arg1
// CHECK-NEXT:    nn.contract "bmk,kn->bmn" %[[A]], %[[B]] :
func.func @one_operand_keeps_a_batch_axis_that_both_stretch(%p: !sheet, %q: !sheet) -> !cube {
  %a = nn.broadcast %p : !sheet -> !cube
  %b = nn.broadcast %q : !sheet -> !cube
  %y = nn.contract "bmk,bkn->bmn" %a, %b : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @summed_axis_stays_stretched
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %arg1 : {{.*}} -> !nn.tensor<[1, 4], f32>
// CHECK-NEXT:    %[[W:.+]] = nn.broadcast %[[R]] : {{.*}} -> !nn.tensor<[4, 4], f32>
// CHECK-NEXT:    nn.contract "bmk,kn->bmn" %arg0, %[[W]] :
func.func @summed_axis_stays_stretched(%x: !cube, %w: !row) -> !cube {
  %b = nn.broadcast %w : !row -> !cube
  %y = nn.contract "bmk,bkn->bmn" %x, %b : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @axis_that_the_other_operand_lacks_stays
// CHECK-NEXT:    %[[W:.+]] = nn.broadcast %arg1
// CHECK-NEXT:    nn.contract "bmk,bkn->bmn" %arg0, %[[W]] :
func.func @axis_that_the_other_operand_lacks_stays(%x: !cube, %w: !slab) -> !cube {
  %b = nn.broadcast %w : !slab -> !cube
  %y = nn.contract "bmk,bkn->bmn" %x, %b : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @reduce_keeps_its_broadcast
// CHECK-NEXT:    %[[B:.+]] = nn.broadcast %arg0
// CHECK-NEXT:    nn.reduce add %[[B]] [0]
func.func @reduce_keeps_its_broadcast(%x: !sheet) -> !nn.tensor<[4, 4], f32> {
  %b = nn.broadcast %x : !sheet -> !cube
  %y = nn.reduce add %b [0] : !cube -> !nn.tensor<[4, 4], f32>
  return %y : !nn.tensor<[4, 4], f32>
}
