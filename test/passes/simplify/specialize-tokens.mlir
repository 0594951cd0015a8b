// RUN: vkmlc-opt %s --split-input-file --specialize-tokens | FileCheck %s

!new = !nn.tensor<[S], f32>
!past = !nn.tensor<[P], f32>
!all = !nn.tensor<[P + S], f32>

// CHECK-LABEL: func @attends_token
// CHECK-SAME:    #nn.guard<-P + 99, "it fits">
// CHECK-NEXT:    nn.concat {{.+}} -> !nn.tensor<[P + 1], f32>
// CHECK-LABEL: func @attends
// CHECK-NEXT:    nn.concat {{.+}} -> !nn.tensor<[P + S], f32>
// CHECK-LABEL: func @steps
// CHECK-NEXT:    plan.jump 0 unless
// CHECK-NEXT:    plan.run @attends_token
// CHECK-NEXT:    plan.jump 1 unless -1
// CHECK-NEXT:    plan.label 0
// CHECK-NEXT:    plan.run @attends
// CHECK-NEXT:    plan.label 1
func.func @attends(%x: !new, %past: !past) -> !all
    attributes {nn.step_sizes = #nn<exprs[S]>, nn.guards = [#nn.guard<100 - P - S, "it fits">]} {
  %all = nn.concat %past, %x axis 0 {nn.grows} : !past, !new -> !all
  %y = nn.softmax %all [0] : !all -> !all
  return %y : !all
}

// -----

!new = !nn.tensor<[S], f32>
!past = !nn.tensor<[P], f32>
!all = !nn.tensor<[P + S], f32>

// CHECK-NOT:   _token
// CHECK-LABEL: func @has_no_attention
// CHECK-NOT:   _token
func.func @has_no_attention(%x: !new, %past: !past) -> !all
    attributes {nn.step_sizes = #nn<exprs[S]>} {
  %all = nn.concat %past, %x axis 0 {nn.grows} : !past, !new -> !all
  return %all : !all
}

// CHECK-LABEL: func @never_has_one
// CHECK-NOT:   @steps
func.func @never_has_one(%x: !new, %past: !past) -> !all
    attributes {nn.step_sizes = #nn<exprs[S]>, nn.guards = [#nn.guard<-mod(S, 2), "even">]} {
  %all = nn.concat %past, %x axis 0 {nn.grows} : !past, !new -> !all
  %y = nn.softmax %all [0] : !all -> !all
  return %y : !all
}
