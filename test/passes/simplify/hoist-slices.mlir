// RUN: vkmlc-opt %s --hoist-slices | FileCheck %s

!x = !nn.tensor<[2, 5, 4], f32>
!w = !nn.tensor<[4, 3], f32>
!y = !nn.tensor<[2, 5, 3], f32>
!bias = !nn.tensor<[1, 1, 3], f32>
!last = !nn.tensor<[2, 3], f32>

// CHECK-LABEL: func @one_position_with_its_epilogue
// CHECK:         %[[X:.+]] = nn.view %arg0 {{.*}}[d0, d1 + 4, d2]
// CHECK:         %[[Y:.+]] = nn.contract "bpc,cn->bpn" %[[X]], {{.*}} -> !nn.tensor<[2, 1, 3], f32>
// CHECK:         %[[Z:.+]] = nn.elementwise add %[[Y]], %arg1
// CHECK:         nn.view %[[Z]] {{.*}}[d0, 0, d1]
func.func @one_position_with_its_epilogue(%x: !x, %b: !bias) -> !last {
  %w = nn.constant dense<0.5> : tensor<4x3xf32>
  %y = nn.contract "bpc,cn->bpn" %x, %w : !x, !w -> !y
  %z = nn.elementwise add %y, %b : !y, !bias -> !y
  %l = nn.view %z [d0, 4, d1] : !y -> !last
  return %l : !last
}

// CHECK-LABEL: func @a_run_of_positions
// CHECK:         %[[X:.+]] = nn.view %arg0 {{.*}}[d0, d1 + 2, d2]
// CHECK:         %[[Y:.+]] = nn.contract "bpc,cn->bpn" %[[X]],
// CHECK:         return %[[Y]]
func.func @a_run_of_positions(%x: !x) -> !nn.tensor<[2, 2, 3], f32> {
  %w = nn.constant dense<0.5> : tensor<4x3xf32>
  %y = nn.contract "bpc,cn->bpn" %x, %w : !x, !w -> !y
  %l = nn.view %y [d0, d1 + 2, d2] : !y -> !nn.tensor<[2, 2, 3], f32>
  return %l : !nn.tensor<[2, 2, 3], f32>
}

// CHECK-LABEL: func @not_with_another_reader
// CHECK:         nn.contract "bpc,cn->bpn" %arg0,
// CHECK-NOT:     nn.contract
// CHECK:         return
func.func @not_with_another_reader(%x: !x) -> (!last, !y) {
  %w = nn.constant dense<0.5> : tensor<4x3xf32>
  %y = nn.contract "bpc,cn->bpn" %x, %w : !x, !w -> !y
  %l = nn.view %y [d0, 4, d1] : !y -> !last
  return %l, %y : !last, !y
}

// A view of the weights would keep them from being packed.
// CHECK-LABEL: func @not_along_the_weights
// CHECK:         nn.contract "bpc,cn->bpn" %arg0, {{.*}} -> !nn.tensor<[2, 5, 3], f32>
func.func @not_along_the_weights(%x: !x) -> !nn.tensor<[2, 5], f32> {
  %w = nn.constant dense<0.5> : tensor<4x3xf32>
  %y = nn.contract "bpc,cn->bpn" %x, %w : !x, !w -> !y
  %l = nn.view %y [d0, d1, 1] : !y -> !nn.tensor<[2, 5], f32>
  return %l : !nn.tensor<[2, 5], f32>
}

// That may be attention, whose scores a view would have stored.
// CHECK-LABEL: func @not_without_weights
// CHECK:         nn.contract "bpc,cn->bpn" %arg0, %arg1
func.func @not_without_weights(%x: !x, %w: !w) -> !last {
  %y = nn.contract "bpc,cn->bpn" %x, %w : !x, !w -> !y
  %l = nn.view %y [d0, 4, d1] : !y -> !last
  return %l : !last
}

!hidden = !nn.tensor<[B, S, 4], f32>
!all = !nn.tensor<[B, S, 3], f32>
!table = !nn.tensor<[B*S, 3], f32>

// CHECK-LABEL: func @a_row_that_data_picks_is_projected_alone
// CHECK:         nn.gather
// CHECK:         nn.contract {{.+}} -> !nn.tensor<[B, 1, 3], f32>
func.func @a_row_that_data_picks_is_projected_alone(%x: !hidden, %at: !nn.tensor<[B], i32>)
    -> !nn.tensor<[B, 3], f32> {
  %w = nn.constant dense<1.0> : tensor<4x3xf32>
  %all = nn.contract "bsk,kn->bsn" %x, %w : !hidden, !nn.tensor<[4, 3], f32> -> !all
  %rows = nn.reshape %all : !all -> !table
  %y = nn.gather %rows, %at axis 0 : !table, !nn.tensor<[B], i32> -> !nn.tensor<[B, 3], f32>
  return %y : !nn.tensor<[B, 3], f32>
}

// CHECK-LABEL: func @rows_that_may_be_picked_often_are_projected_once
// CHECK:         nn.contract {{.+}} -> !nn.tensor<[B, S, 3], f32>
func.func @rows_that_may_be_picked_often_are_projected_once(%x: !hidden, %at: !nn.tensor<[N], i32>)
    -> !nn.tensor<[N, 3], f32> {
  %w = nn.constant dense<1.0> : tensor<4x3xf32>
  %all = nn.contract "bsk,kn->bsn" %x, %w : !hidden, !nn.tensor<[4, 3], f32> -> !all
  %rows = nn.reshape %all : !all -> !table
  %y = nn.gather %rows, %at axis 0 : !table, !nn.tensor<[N], i32> -> !nn.tensor<[N, 3], f32>
  return %y : !nn.tensor<[N, 3], f32>
}
