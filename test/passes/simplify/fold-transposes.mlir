// RUN: vkmlc-opt %s --fold-transposes | FileCheck %s

// Equal sides: a wrong fold would still pass the verifier. [1, 2, 0] is not its own inverse.
!cube = !nn.tensor<[4, 4, 4], f32>

// CHECK-LABEL: func @left_operand_folds
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "kbm,bkn->bmn" %arg0, %arg1 :
// CHECK-NEXT:    return %[[Y]]
func.func @left_operand_folds(%a: !cube, %b: !cube) -> !cube {
  %t = nn.transpose %a [1, 2, 0] : !cube -> !cube
  %y = nn.contract "bmk,bkn->bmn" %t, %b : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @right_operand_folds
// CHECK-NEXT:    nn.contract "bmk,bnk->bmn" %arg0, %arg1 :
func.func @right_operand_folds(%a: !cube, %b: !cube) -> !cube {
  %t = nn.transpose %b [0, 2, 1] : !cube -> !cube
  %y = nn.contract "bmk,bkn->bmn" %a, %t : !cube, !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @result_folds
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "bmk,bkn->mnb" %arg0, %arg1 :
// CHECK-NEXT:    return %[[Y]]
func.func @result_folds(%a: !cube, %b: !cube) -> !cube {
  %c = nn.contract "bmk,bkn->bmn" %a, %b : !cube, !cube -> !cube
  %y = nn.transpose %c [1, 2, 0] : !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @chains_fold_on_both_sides
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "bkm,bkn->nmb" %arg0, %arg1 :
// CHECK-NEXT:    return %[[Y]]
func.func @chains_fold_on_both_sides(%a: !cube, %b: !cube) -> !cube {
  %s = nn.transpose %a [1, 0, 2] : !cube -> !cube
  %t = nn.transpose %s [1, 2, 0] : !cube -> !cube
  %c = nn.contract "bmk,bkn->bmn" %t, %b : !cube, !cube -> !cube
  %u = nn.transpose %c [1, 2, 0] : !cube -> !cube
  %y = nn.transpose %u [1, 0, 2] : !cube -> !cube
  return %y : !cube
}

// CHECK-LABEL: func @shared_operand_folds_and_stays_for_its_other_reader
// CHECK-NEXT:    %[[T:.+]] = nn.transpose %arg0
// CHECK-NEXT:    %[[Y:.+]] = nn.contract "bkm,bnk->bmn" %arg0, %arg0 :
// CHECK-NEXT:    return %[[Y]], %[[T]]
func.func @shared_operand_folds_and_stays_for_its_other_reader(%a: !cube) -> (!cube, !cube) {
  %t = nn.transpose %a [0, 2, 1] : !cube -> !cube
  %y = nn.contract "bmk,bkn->bmn" %t, %t : !cube, !cube -> !cube
  return %y, %t : !cube, !cube
}

// CHECK-LABEL: func @shared_result_is_not_computed_twice
// CHECK-NEXT:    %[[C:.+]] = nn.contract "bmk,bkn->bmn"
// CHECK-NEXT:    %[[Y:.+]] = nn.transpose %[[C]] [0, 2, 1]
// CHECK-NEXT:    return %[[Y]], %[[C]]
func.func @shared_result_is_not_computed_twice(%a: !cube, %b: !cube) -> (!cube, !cube) {
  %c = nn.contract "bmk,bkn->bmn" %a, %b : !cube, !cube -> !cube
  %y = nn.transpose %c [0, 2, 1] : !cube -> !cube
  return %y, %c : !cube, !cube
}

// CHECK-LABEL: func @transpose_behind_another_op_stays
// CHECK-NEXT:    nn.transpose
// CHECK-NEXT:    nn.elementwise exp
// CHECK-NEXT:    nn.contract "bmk,bkn->bmn"
func.func @transpose_behind_another_op_stays(%a: !cube, %b: !cube) -> !cube {
  %t = nn.transpose %a [0, 2, 1] : !cube -> !cube
  %e = nn.elementwise exp %t : !cube -> !cube
  %y = nn.contract "bmk,bkn->bmn" %e, %b : !cube, !cube -> !cube
  return %y : !cube
}
