// RUN: vkmlc-opt %s --fuse --build-plan --split-input-file --verify-diagnostics \
// RUN:   | FileCheck %s --implicit-check-not=plan.alloc --implicit-check-not=nn.layout

// The cases are written unfused, for brevity. Each alloc and weight ends in 32 bytes of slack.

!square = !nn.tensor<[4, 4], f32>
!wide = !nn.tensor<[4, 8], f32>
!cube = !nn.tensor<[4, 4, 4], f32>
!line = !nn.tensor<[4], f32>
!bytes = !nn.tensor<[5], ui8>

// CHECK-LABEL: func @ports_take_the_place_of_the_signature() {
// CHECK-NEXT:    %[[X:.+]] = plan.input 0 "x" !nn.tensor<[4, 8], f32>
// CHECK-NEXT:    plan.input 1 "" !nn.tensor<[4], f32>
// CHECK-NEXT:    %[[Y:.+]] = plan.output 0 "y" !nn.tensor<[4, 8], f32>
// CHECK-NEXT:    plan.dispatch reads(%[[X]]) writes(%[[Y]]) layouts [8*d0 + d1, 8*d0 + d1]
// CHECK:         return{{$}}
func.func @ports_take_the_place_of_the_signature(%x: !wide {nn.name = "x"}, %unused: !line)
    -> (!wide {nn.name = "y"}) {
  %y = nn.elementwise exp %x {nn.layout = #nn<exprs[d0 + 4*d1]>} : !wide -> !wide
  return %y : !wide
}

// CHECK-LABEL: func @writer_and_reader_share_the_chosen_layout
// CHECK:         %[[T:.+]] = plan.alloc 96{{$}}
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[T]]) layouts [4*d0 + d1, d0 + 4*d1]
// CHECK:         plan.dispatch reads(%[[T]]) writes(%{{.+}}) layouts [d0 + 4*d1, 4*d0 + d1]
func.func @writer_and_reader_share_the_chosen_layout(%x: !square) -> !square {
  %t = nn.softmax %x [0] {nn.layout = #nn<exprs[d0 + 4*d1]>} : !square -> !square
  %y = nn.softmax %t [1] : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @element_in_the_arena_has_a_whole_word
// CHECK:         plan.alloc 96{{$}}
func.func @element_in_the_arena_has_a_whole_word(%x: !square) -> !nn.tensor<[4], ui8> {
  %s = nn.softmax %x [0] : !square -> !square
  %bytes = nn.elementwise cast %s : !square -> !nn.tensor<[4, 4], ui8>
  %y = nn.reduce max %bytes [1] : !nn.tensor<[4, 4], ui8> -> !nn.tensor<[4], ui8>
  return %y : !nn.tensor<[4], ui8>
}

// CHECK-LABEL: func @narrow_weights_are_packed_and_rounded_up_to_words
// CHECK:         plan.weight 40 layout [d0] dense<[1, 2, 3, 4, 5]>
func.func @narrow_weights_are_packed_and_rounded_up_to_words(%x: !bytes) -> !bytes {
  %w = nn.constant dense<[1, 2, 3, 4, 5]> : tensor<5xui8>
  %y = nn.elementwise add %x, %w : !bytes, !bytes -> !bytes
  return %y : !bytes
}

// CHECK-LABEL: func @weight_has_room_for_the_gaps_in_its_layout
// CHECK:         %[[W:.+]] = plan.weight 72 layout [3*d0] dense
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}, %[[W]]) writes(%{{.+}}) layouts [d0, 3*d0, d0]
func.func @weight_has_room_for_the_gaps_in_its_layout(%x: !line) -> !line {
  %w = nn.constant {nn.layout = #nn<exprs[3*d0]>} dense<[1.0, 2.0, 3.0, 4.0]> : tensor<4xf32>
  %y = nn.elementwise add %x, %w : !line, !line -> !line
  return %y : !line
}

// Element (d0, d1, d2) becomes element (d1, d2, d0) of the output.
// CHECK-LABEL: func @output_is_written_through_its_rearrangements
// CHECK:         plan.dispatch {{.*}} layouts [16*d0 + 4*d1 + d2, d0 + 16*d1 + 4*d2]
func.func @output_is_written_through_its_rearrangements(%x: !cube) -> !nn.tensor<[16, 4], f32> {
  %e = nn.elementwise exp %x : !cube -> !cube
  %t = nn.transpose %e [1, 2, 0] : !cube -> !cube
  %y = nn.reshape %t : !cube -> !nn.tensor<[16, 4], f32>
  return %y : !nn.tensor<[16, 4], f32>
}

// CHECK-LABEL: func @later_kernel_reads_an_output_where_it_lies
// CHECK:         %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    %[[Z:.+]] = plan.output 1
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[Y]]) layouts [4*d0 + d1, d0 + 4*d1]
// CHECK:         plan.dispatch reads(%[[Y]]) writes(%[[Z]]) layouts [d0 + 4*d1, d0]
func.func @later_kernel_reads_an_output_where_it_lies(%x: !square) -> (!square, !line) {
  %s = nn.softmax %x [0] : !square -> !square
  %y = nn.transpose %s [1, 0] : !square -> !square
  %z = nn.reduce add %s [1] : !square -> !line
  return %y, %z : !square, !line
}

// CHECK-LABEL: func @parts_of_nested_concats_are_written_in_place
// CHECK:         %[[Y:.+]] = plan.output 0
// CHECK-NEXT:    plan.dispatch {{.*}} writes(%[[Y]]) layouts [8*d0 + d1, 8*d0 + d1]
// CHECK:         plan.dispatch {{.*}} writes(%[[Y]]) layouts [4*d0 + d1, 8*d0 + d1 + 32]
// CHECK:         plan.dispatch {{.*}} writes(%[[Y]]) layouts [4*d0 + d1, d0 + 8*d1 + 36]
func.func @parts_of_nested_concats_are_written_in_place(%x: !square, %z: !wide)
    -> !nn.tensor<[8, 8], f32> {
  %top = nn.elementwise exp %z : !wide -> !wide
  %left = nn.elementwise exp %x : !square -> !square
  %n = nn.elementwise neg %x : !square -> !square
  %right = nn.transpose %n [1, 0] : !square -> !square
  %bottom = nn.concat %left, %right axis 1 : !square, !square -> !wide
  %y = nn.concat %top, %bottom axis 0 : !wide, !wide -> !nn.tensor<[8, 8], f32>
  return %y : !nn.tensor<[8, 8], f32>
}

// CHECK-LABEL: func @parts_take_the_layout_of_their_concat
// CHECK:         %[[C:.+]] = plan.alloc 160{{$}}
// CHECK-NEXT:    plan.dispatch {{.*}} writes(%[[C]]) layouts [4*d0 + d1, d0 + 4*d1]
// CHECK:         plan.dispatch {{.*}} writes(%[[C]]) layouts [4*d0 + d1, d0 + 4*d1 + 16]
// CHECK:         plan.dispatch reads(%[[C]]) {{.*}} layouts [d0 + 4*d1, d0]
func.func @parts_take_the_layout_of_their_concat(%x: !square) -> !line {
  %a = nn.elementwise exp %x {nn.layout = #nn<exprs[4*d0 + d1]>} : !square -> !square
  %b = nn.elementwise neg %x : !square -> !square
  %c = nn.concat %a, %b axis 1 {nn.layout = #nn<exprs[d0 + 4*d1]>} : !square, !square -> !wide
  %y = nn.reduce add %c [1] : !wide -> !line
  return %y : !line
}

// CHECK-LABEL: func @empty_output_needs_no_dispatch
// CHECK-NEXT:    plan.input 0
// CHECK-NEXT:    plan.output 0
// CHECK-NEXT:    return
func.func @empty_output_needs_no_dispatch(%x: !nn.tensor<[0], f32>) -> !nn.tensor<[0], f32> {
  return %x : !nn.tensor<[0], f32>
}

// -----

!batch = !nn.tensor<[N, 4], f32>
!past = !nn.tensor<[4, P], f32>
!new = !nn.tensor<[4, 1], f32>
!present = !nn.tensor<[4, P + 1], f32>
!scores = !nn.tensor<[N, N], f32>

// CHECK-LABEL: func @size_of_an_alloc_is_a_formula
// CHECK:         %[[T:.+]] = plan.alloc 16*N + 32{{$}}
// CHECK-NEXT:    plan.dispatch reads(%{{.+}}) writes(%[[T]]) layouts [4*d0 + d1, 4*d0 + d1]
func.func @size_of_an_alloc_is_a_formula(%x: !batch) -> !batch {
  %p = nn.softmax %x [0] : !batch -> !batch
  %y = nn.softmax %p [1] : !batch -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @state_that_is_replaced_has_two_buffers
// CHECK-NEXT:    %[[X:.+]] = plan.input 0
// CHECK-NEXT:    %[[Y:.+]] = plan.output 0 {{.+}} feeds 0{{$}}
// CHECK-NEXT:    plan.dispatch reads(%[[X]]) writes(%[[Y]])
func.func @state_that_is_replaced_has_two_buffers(%x: !batch) -> (!batch {nn.feeds = 0}) {
  %y = nn.elementwise exp %x : !batch -> !batch
  return %y : !batch
}

// CHECK-LABEL: func @past_lies_in_the_output_that_grows
// CHECK:         %[[Y:.+]] = plan.output 0 {{.+}} feeds 1 grows 1
// CHECK:         plan.dispatch reads(%{{.+}}) writes(%[[Y]]) layouts [d0, 4*P + d0 + 4*d1]
// CHECK:         plan.dispatch reads(%[[Y]]) writes(%{{.+}}) layouts [d0 + 4*d1, P*d0 + d1]
func.func @past_lies_in_the_output_that_grows(%x: !new,
    %past: !past {nn.state, nn.output = 0, nn.growth_axis = 1})
    -> (!present {nn.feeds = 1, nn.output = 0, nn.growth_axis = 1}, !past) {
  %new = nn.elementwise exp %x : !new -> !new
  %y = nn.concat %past, %new axis 1 {nn.grows} : !past, !new -> !present
  %z = nn.elementwise neg %past : !past -> !past
  return %y, %z : !present, !past
}

// CHECK-LABEL: func @allocs_behind_one_binding_are_bound_together
// CHECK-COUNT-2: plan.alloc 16*N + 32 bound_together
// CHECK:         plan.dispatch {{.+}} shares_arena_binding
func.func @allocs_behind_one_binding_are_bound_together(%x: !batch, %mask: !scores) -> !batch {
  %k = nn.elementwise exp %x : !batch -> !batch
  %v = nn.elementwise neg %k : !batch -> !batch
  %s = nn.contract "qd,kd->qk" %x, %k : !batch, !batch -> !scores
  %t = nn.elementwise add %s, %mask : !scores, !scores -> !scores
  %p = nn.softmax %t [1] : !scores -> !scores
  %y = nn.contract "qk,kd->qd" %p, %v : !scores, !batch -> !batch
  return %y : !batch
}

// -----

!line = !nn.tensor<[4], f32>
// expected-error @+1 {{cannot be computed in place; run insert-copies and fuse}}
func.func @argument_as_output_is_refused(%x: !line) -> !line {
  return %x : !line
}

// -----

!line = !nn.tensor<[4], f32>
func.func @tensor_in_two_places_is_refused(%x: !line) -> (!line, !line) {
  // expected-error @+1 {{cannot be computed in place; run insert-copies and fuse}}
  %y = nn.elementwise exp %x : !line -> !line
  return %y, %y : !line, !line
}
