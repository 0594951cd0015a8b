// RUN: vkmlc-opt %s --tie-tables | FileCheck %s

!ids = !nn.tensor<[5], i32>
!table = !nn.tensor<[3, 2], f32>
!turned = !nn.tensor<[2, 3], f32>
!rows = !nn.tensor<[5, 2], f32>
!logits = !nn.tensor<[5, 3], f32>

// CHECK-LABEL: func @equal
// CHECK-NEXT:    %[[W:.+]] = nn.constant
// CHECK-NEXT:    %[[X:.+]] = nn.gather %[[W]]
// CHECK-NEXT:    nn.contract "pc,nc->pn" %[[X]], %[[W]]
func.func @equal(%ids: !ids) -> !logits {
  %t = nn.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %x = nn.gather %t, %ids axis 0 : !table, !ids -> !rows
  %w = nn.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %y = nn.contract "pc,nc->pn" %x, %w : !rows, !table -> !logits
  return %y : !logits
}

// CHECK-LABEL: func @transposed
// CHECK-NEXT:    %[[W:.+]] = nn.constant
// CHECK-NEXT:    %[[T:.+]] = nn.transpose %[[W]] [1, 0]
// CHECK-NEXT:    %[[X:.+]] = nn.gather %[[T]]
// CHECK-NEXT:    nn.contract "pc,cn->pn" %[[X]], %[[W]]
func.func @transposed(%ids: !ids) -> !logits {
  %t = nn.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %x = nn.gather %t, %ids axis 0 : !table, !ids -> !rows
  %w = nn.constant dense<[[1.0, 3.0, 5.0], [2.0, 4.0, 6.0]]> : tensor<2x3xf32>
  %y = nn.contract "pc,cn->pn" %x, %w : !rows, !turned -> !logits
  return %y : !logits
}

// CHECK-LABEL: func @not_if_the_last_element_differs
// CHECK-COUNT-2: nn.constant
func.func @not_if_the_last_element_differs(%ids: !ids) -> !logits {
  %t = nn.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %x = nn.gather %t, %ids axis 0 : !table, !ids -> !rows
  %w = nn.constant dense<[[1.0, 3.0, 5.0], [2.0, 4.0, 7.0]]> : tensor<2x3xf32>
  %y = nn.contract "pc,cn->pn" %x, %w : !rows, !turned -> !logits
  return %y : !logits
}

// CHECK-LABEL: func @not_if_only_reshaped
// CHECK-COUNT-2: nn.constant
func.func @not_if_only_reshaped(%ids: !ids) -> !logits {
  %t = nn.constant dense<[[1.0, 2.0], [3.0, 4.0], [5.0, 6.0]]> : tensor<3x2xf32>
  %x = nn.gather %t, %ids axis 0 : !table, !ids -> !rows
  %w = nn.constant dense<[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]]> : tensor<2x3xf32>
  %y = nn.contract "pc,cn->pn" %x, %w : !rows, !turned -> !logits
  return %y : !logits
}
