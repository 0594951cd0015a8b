// RUN: vkmlc-opt %s --split-input-file --vkmlc-pipeline \
// RUN:   | FileCheck %s --implicit-check-not=plan.dispatch --implicit-check-not=plan.alloc \
// RUN:     --implicit-check-not=plan.barrier --implicit-check-not="elementwise copy"

!image = !nn.tensor<[1, 2, 4], f32>
!filter = !nn.tensor<[2, 2, 1], f32>
!bias = !nn.tensor<[1, 2, 1], f32>

// CHECK-LABEL: func @conv_bias_and_silu_are_one_dispatch
// CHECK-NEXT:    %[[X:.+]] = plan.input 0
// CHECK-NEXT:    %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    %[[W:.+]] = plan.weight 48 at 0 layout [d0 + 2*d1]
// CHECK-NEXT:    %[[B:.+]] = plan.weight 40 at 256 layout [d1]
// CHECK-NEXT:    plan.dispatch reads(%[[X]], %[[W]], %[[B]]) writes(%[[Y]])
// CHECK-SAME:      layouts [4*d1 + d2, d0 + 2*d1, d1, 4*d1 + d2]
// CHECK:           nn.conv
// CHECK-NEXT:      nn.elementwise add
// CHECK-NEXT:      nn.elementwise sigmoid
// CHECK-NEXT:      nn.elementwise mul
func.func @conv_bias_and_silu_are_one_dispatch(%x: !image) -> !image {
  %w = nn.constant dense<[[[1.0], [2.0]], [[3.0], [4.0]]]> : tensor<2x2x1xf32>
  %bias = nn.constant dense<[[[5.0], [6.0]]]> : tensor<1x2x1xf32>
  %c = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %b = nn.elementwise add %c, %bias : !image, !bias -> !image
  %s = nn.elementwise sigmoid %b : !image -> !image
  %y = nn.elementwise mul %b, %s : !image, !image -> !image
  return %y : !image
}

// -----

!image = !nn.tensor<[1, 2, 4], f32>
!filter = !nn.tensor<[2, 2, 1], f32>

// CHECK-LABEL: func @residual_is_added_by_the_last_conv
// CHECK-NEXT:    %[[X:.+]] = plan.input 0
// CHECK-NEXT:    %[[W:.+]] = plan.input 1
// CHECK-NEXT:    %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    %[[H:.+]] = plan.alloc 64 at 0
// CHECK-NEXT:    plan.dispatch reads(%[[X]], %[[W]]) writes(%[[H]]) layouts [4*d1 + d2, 2*d0 + d1, d1 + 2*d2]
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[H]], %[[W]], %[[X]]) writes(%[[Y]])
// CHECK-SAME:      layouts [d1 + 2*d2, 2*d0 + d1, 4*d1 + d2, 4*d1 + d2]
// CHECK:           nn.conv
// CHECK-NEXT:      nn.elementwise add
func.func @residual_is_added_by_the_last_conv(%x: !image, %w: !filter) -> !image {
  %h = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %c = nn.conv %h, %w strides [1] dilations [1] pads [0, 0] groups 1 : !image, !filter -> !image
  %y = nn.elementwise add %c, %x : !image, !image -> !image
  return %y : !image
}

// -----

!image = !nn.tensor<[1, 2, 4], f32>
!filter = !nn.tensor<[2, 2, 1], f32>
!double = !nn.tensor<[1, 4, 4], f32>

// The block of YOLOv8: six channels lie side by side, and each conv reads or writes its share.
// CHECK-LABEL: func @split_and_concat_move_no_data
// CHECK:         %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    %[[ALL:.+]] = plan.alloc 128 at 0
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[ALL]]) layouts [{{.+}}, d1 + 6*d2]
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads({{.*}}%[[ALL]]{{.*}}) writes(%[[ALL]]) layouts [{{.+}}, d1 + 6*d2 + 4]
// CHECK:           nn.view %{{.+}} [d0, d1 + 2, d2]
// CHECK-NEXT:      nn.conv
// CHECK:         plan.barrier
// CHECK-NEXT:    plan.dispatch reads(%[[ALL]]) writes(%[[Y]]) layouts [d1 + 6*d2, d1]
func.func @split_and_concat_move_no_data(
    %x: !image, %widen: !nn.tensor<[4, 2, 1], f32>, %w: !filter) -> !nn.tensor<[1, 6], f32> {
  %whole = nn.conv %x, %widen strides [1] dilations [1] pads [0, 0] groups 1
      : !image, !nn.tensor<[4, 2, 1], f32> -> !double
  %first = nn.view %whole [d0, d1, d2] : !double -> !image
  %second = nn.view %whole [d0, d1 + 2, d2] : !double -> !image
  %third = nn.conv %second, %w strides [1] dilations [1] pads [0, 0] groups 1
      : !image, !filter -> !image
  %all = nn.concat %first, %second, %third axis 1
      : !image, !image, !image -> !nn.tensor<[1, 6, 4], f32>
  %y = nn.reduce max %all [2] : !nn.tensor<[1, 6, 4], f32> -> !nn.tensor<[1, 6], f32>
  return %y : !nn.tensor<[1, 6], f32>
}

// -----

!square = !nn.tensor<[4, 4], f32>

// CHECK-LABEL: func @transposed_output_is_computed_in_place
// CHECK-NEXT:    %[[X:.+]] = plan.input 0
// CHECK-NEXT:    %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    plan.dispatch reads(%[[X]]) writes(%[[Y]]) layouts [4*d0 + d1, d0 + 4*d1]
// CHECK:           nn.softmax
// CHECK-NEXT:      nn.elementwise log
// CHECK-NEXT:      nn.yield
func.func @transposed_output_is_computed_in_place(%x: !square) -> !square {
  %s = nn.softmax %x [1] : !square -> !square
  %t = nn.transpose %s [1, 0] : !square -> !square
  %y = nn.elementwise log %t : !square -> !square
  return %y : !square
}
