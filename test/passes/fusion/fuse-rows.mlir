// RUN: vkmlc-opt %s --fuse | FileCheck %s --implicit-check-not=nn.fused

// Equal sides: a total that returns to the wrong row would still pass the verifier.
!square = !nn.tensor<[N, N], f32>
!column = !nn.tensor<[N, 1], f32>
!row = !nn.tensor<[1, N], f32>
!line = !nn.tensor<[N], f32>

// CHECK-LABEL: func @layer_norm_is_one_kernel
// CHECK-NEXT:    nn.fused %arg0, %arg1 :
// CHECK-COUNT-2:   nn.reduce add
func.func @layer_norm_is_one_kernel(%x: !square, %scale: !row) -> !square {
  %count = nn.iota N : !line
  %sum = nn.reduce add %x [1] : !square -> !line
  %mean = nn.elementwise div %sum, %count : !line, !line -> !line
  %means = nn.reshape %mean : !line -> !column
  %centred = nn.elementwise sub %x, %means : !square, !column -> !square
  %squares = nn.elementwise mul %centred, %centred : !square, !square -> !square
  %spread = nn.reduce add %squares [1] : !square -> !line
  %spreads = nn.reshape %spread : !line -> !column
  %root = nn.elementwise sqrt %spreads : !column -> !column
  %normal = nn.elementwise div %centred, %root : !square, !column -> !square
  %y = nn.elementwise mul %normal, %scale : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @rms_norm_is_one_kernel
// CHECK-NEXT:    nn.fused %arg0 :
// CHECK:           nn.elementwise mul
// CHECK-NEXT:      nn.reduce add
func.func @rms_norm_is_one_kernel(%x: !square) -> !square {
  %squares = nn.elementwise mul %x, %x : !square, !square -> !square
  %sum = nn.reduce add %squares [1] : !square -> !line
  %sums = nn.reshape %sum : !line -> !column
  %factor = nn.elementwise inverse_sqrt %sums : !column -> !column
  %y = nn.elementwise mul %x, %factor : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @reduction_of_another_axis_starts_a_kernel
// CHECK-NEXT:    %[[CENTRED:.+]] = nn.fused %arg0 :
// CHECK:         nn.fused %[[CENTRED]] :
// CHECK:           nn.softmax
func.func @reduction_of_another_axis_starts_a_kernel(%x: !square) -> !square {
  %sum = nn.reduce add %x [1] : !square -> !line
  %sums = nn.reshape %sum : !line -> !column
  %centred = nn.elementwise sub %x, %sums : !square, !column -> !square
  %y = nn.softmax %centred [0] : !square -> !square
  return %y : !square
}

// CHECK-LABEL: func @transposed_total_is_stored
// CHECK-COUNT-2: nn.fused
func.func @transposed_total_is_stored(%x: !square) -> !square {
  %sum = nn.reduce add %x [1] : !square -> !line
  %sums = nn.reshape %sum : !line -> !row
  %y = nn.elementwise sub %x, %sums : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @totals_of_two_rows_are_stored
// CHECK-COUNT-3: nn.fused
func.func @totals_of_two_rows_are_stored(%x: !square) -> !square {
  %sum = nn.reduce add %x [1] : !square -> !line
  %mirrored = nn.view %sum [N - 1 - d0] : !line -> !line
  %both = nn.elementwise add %mirrored, %sum : !line, !line -> !line
  %sums = nn.reshape %both : !line -> !column
  %y = nn.elementwise sub %x, %sums : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @total_with_another_reader_is_stored
// CHECK-COUNT-2: nn.fused
func.func @total_with_another_reader_is_stored(%x: !square) -> (!square, !line) {
  %sum = nn.reduce add %x [1] : !square -> !line
  %sums = nn.reshape %sum : !line -> !column
  %y = nn.elementwise sub %x, %sums : !square, !column -> !square
  return %y, %sum : !square, !line
}

// CHECK-LABEL: func @reader_that_waits_for_a_later_kernel_stays_out
// CHECK-NEXT:    %[[SUM:.+]] = nn.fused %arg0 :
// CHECK:         nn.fused %arg0, %[[SUM]] :
// CHECK:           nn.contract
func.func @reader_that_waits_for_a_later_kernel_stays_out(%x: !square) -> !square {
  %sum = nn.reduce add %x [1] : !square -> !line
  %sums = nn.reshape %sum : !line -> !column
  %c = nn.contract "mk,kn->mn" %x, %x : !square, !square -> !square
  %y = nn.elementwise sub %c, %sums : !square, !column -> !square
  return %y : !square
}

// CHECK-LABEL: func @rows_end_where_buffers_run_out
// CHECK-NEXT:    %[[FIRST:.+]] = nn.fused %arg0, %arg1, %arg2 :
// CHECK:         nn.fused %[[FIRST]], %arg3 :
func.func @rows_end_where_buffers_run_out(%x: !square, %a: !row, %b: !row, %c: !row) -> !square {
  %p = nn.softmax %x [1] : !square -> !square
  %pa = nn.elementwise add %p, %a : !square, !row -> !square
  %pb = nn.elementwise add %pa, %b : !square, !row -> !square
  %y = nn.elementwise add %pb, %c : !square, !row -> !square
  return %y : !square
}

// CHECK-LABEL: func @fifth_reduction_starts_a_kernel
// CHECK-NEXT:    nn.fused
// CHECK-COUNT-4:   nn.softmax
// CHECK:         nn.fused
func.func @fifth_reduction_starts_a_kernel(%p0: !square) -> !square {
  %p1 = nn.softmax %p0 [1] : !square -> !square
  %p2 = nn.softmax %p1 [1] : !square -> !square
  %p3 = nn.softmax %p2 [1] : !square -> !square
  %p4 = nn.softmax %p3 [1] : !square -> !square
  %p5 = nn.softmax %p4 [1] : !square -> !square
  return %p5 : !square
}

// CHECK-LABEL: func @reader_behind_too_many_views_starts_a_kernel
// CHECK-COUNT-2: nn.fused
func.func @reader_behind_too_many_views_starts_a_kernel(%x: !square) -> !square {
  %v0 = nn.softmax %x [1] : !square -> !square
  %v1 = nn.view %v0 [d0, N - 1 - d1] : !square -> !square
  %v2 = nn.view %v1 [d0, N - 1 - d1] : !square -> !square
  %v3 = nn.view %v2 [d0, N - 1 - d1] : !square -> !square
  %v4 = nn.view %v3 [d0, N - 1 - d1] : !square -> !square
  %v5 = nn.view %v4 [d0, N - 1 - d1] : !square -> !square
  %w0 = nn.elementwise neg %v5 : !square -> !square
  %w1 = nn.view %w0 [d0, N - 1 - d1] : !square -> !square
  %w2 = nn.view %w1 [d0, N - 1 - d1] : !square -> !square
  %w3 = nn.view %w2 [d0, N - 1 - d1] : !square -> !square
  %w4 = nn.view %w3 [d0, N - 1 - d1] : !square -> !square
  %y = nn.elementwise neg %w4 : !square -> !square
  return %y : !square
}
