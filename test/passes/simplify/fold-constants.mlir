// RUN: vkmlc-opt %s --fold-constants | FileCheck %s

!i = !nn.tensor<[], i64>
!i1 = !nn.tensor<[1], i64>
!i2 = !nn.tensor<[2], i64>
!i3 = !nn.tensor<[3], i64>
!i4 = !nn.tensor<[4], i64>
!i6 = !nn.tensor<[6], i64>
!i1x1 = !nn.tensor<[1, 1], i64>
!i1x2 = !nn.tensor<[1, 2], i64>
!i2x0 = !nn.tensor<[2, 0], i64>
!i2x1 = !nn.tensor<[2, 1], i64>
!i2x2 = !nn.tensor<[2, 2], i64>
!i2x3 = !nn.tensor<[2, 3], i64>
!i2x2x2 = !nn.tensor<[2, 2, 2], i64>
!f2 = !nn.tensor<[2], f32>
!f4 = !nn.tensor<[4], f32>
!f2x2 = !nn.tensor<[2, 2], f32>
!b2 = !nn.tensor<[2], i1>
!b4 = !nn.tensor<[4], i1>
!bytes = !nn.tensor<[4], ui8>
!unsigned = !nn.tensor<[2], ui64>

//===- Views --------------------------------------------------------------===//

// CHECK-LABEL: func @reshape_keeps_the_order
// CHECK-NEXT{LITERAL}: dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi64>
// CHECK-NEXT:    return
func.func @reshape_keeps_the_order() -> !i2x3 {
  %x = nn.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi64>
  %y = nn.reshape %x : !i6 -> !i2x3
  return %y : !i2x3
}

// CHECK-LABEL: func @booleans_are_reshaped
// CHECK-NEXT{LITERAL}: dense<[[true, false], [true, true]]>
func.func @booleans_are_reshaped() -> !nn.tensor<[2, 2], i1> {
  %x = nn.constant dense<[true, false, true, true]> : tensor<4xi1>
  %y = nn.reshape %x : !b4 -> !nn.tensor<[2, 2], i1>
  return %y : !nn.tensor<[2, 2], i1>
}

// CHECK-LABEL: func @transpose_takes_axes_from_the_permutation
// CHECK-NEXT{LITERAL}: dense<[[[0, 4], [1, 5]], [[2, 6], [3, 7]]]>
func.func @transpose_takes_axes_from_the_permutation() -> !i2x2x2 {
  %x = nn.constant dense<[[[0, 1], [2, 3]], [[4, 5], [6, 7]]]> : tensor<2x2x2xi64>
  %y = nn.transpose %x [1, 2, 0] : !i2x2x2 -> !i2x2x2
  return %y : !i2x2x2
}

// CHECK-LABEL: func @broadcast_stretches_the_short_axis
// CHECK-NEXT{LITERAL}: dense<[[1, 1], [2, 2]]>
func.func @broadcast_stretches_the_short_axis() -> !i2x2 {
  %x = nn.constant dense<[[1], [2]]> : tensor<2x1xi64>
  %y = nn.broadcast %x : !i2x1 -> !i2x2
  return %y : !i2x2
}

// CHECK-LABEL: func @views_follow_their_maps
// CHECK-NEXT:    dense<[6, 4, 2]>
// CHECK-NEXT:    dense<[1, 4, 2, 5, 3, 6]>
// CHECK-NEXT{LITERAL}: dense<[[1, 1, 2], [1, 2, 2]]>
func.func @views_follow_their_maps() -> (!i3, !i6, !i2x3) {
  %x = nn.constant dense<[1, 2, 3, 4, 5, 6]> : tensor<6xi64>
  %backward = nn.view %x [5 - 2*d0] : !i6 -> !i3
  %shuffled = nn.view %x [3*mod(d0, 2) + floordiv(d0, 2)] : !i6 -> !i6
  %coupled = nn.view %x [floordiv(d0 + d1, 2)] : !i6 -> !i2x3
  return %backward, %shuffled, %coupled : !i3, !i6, !i2x3
}

// Row 1, column -1 has the offset of an element that exists.
// CHECK-LABEL: func @fill_is_read_outside_each_axis
// CHECK-NEXT{LITERAL}: dense<[[9, 1, 2, 9], [9, 3, 4, 9]]>
func.func @fill_is_read_outside_each_axis() -> !nn.tensor<[2, 4], i64> {
  %x = nn.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %fill = nn.constant dense<9> : tensor<i64>
  %y = nn.view %x [d0, d1 - 1] fill %fill : !i2x2, !i -> !nn.tensor<[2, 4], i64>
  return %y : !nn.tensor<[2, 4], i64>
}

// CHECK-LABEL: func @gather_wraps_negative_indices_and_clamps_the_rest
// CHECK-NEXT{LITERAL}: dense<[[[2, 3], [3, 1]], [[5, 6], [6, 4]]]>
func.func @gather_wraps_negative_indices_and_clamps_the_rest() -> !i2x2x2 {
  %x = nn.constant dense<[[1, 2, 3], [4, 5, 6]]> : tensor<2x3xi64>
  %i = nn.constant dense<[[1, -1], [7, -7]]> : tensor<2x2xi64>
  %y = nn.gather %x, %i axis 1 : !i2x3, !i2x2 -> !i2x2x2
  return %y : !i2x2x2
}

// CHECK-LABEL: func @concat_interleaves_rows
// CHECK-NEXT{LITERAL}: dense<[[1, 2, 9], [3, 4, 9]]>
func.func @concat_interleaves_rows() -> !i2x3 {
  %a = nn.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %b = nn.constant dense<9> : tensor<2x1xi64>
  %y = nn.concat %a, %b axis 1 : !i2x2, !i2x1 -> !i2x3
  return %y : !i2x3
}

//===- Elementwise ops ----------------------------------------------------===//

// CHECK-LABEL: func @both_inputs_stretch
// CHECK-NEXT{LITERAL}: dense<[[9, 8], [19, 18]]>
func.func @both_inputs_stretch() -> !i2x2 {
  %a = nn.constant dense<[[10], [20]]> : tensor<2x1xi64>
  %b = nn.constant dense<[[1, 2]]> : tensor<1x2xi64>
  %y = nn.elementwise sub %a, %b : !i2x1, !i1x2 -> !i2x2
  return %y : !i2x2
}

// CHECK-LABEL: func @integer_division_truncates_and_never_traps
// CHECK-NEXT:    dense<[3, -3, -3, 3, 0, -9223372036854775808]>
func.func @integer_division_truncates_and_never_traps() -> !i6 {
  %a = nn.constant dense<[7, -7, 7, -7, 7, -9223372036854775808]> : tensor<6xi64>
  %b = nn.constant dense<[2, 2, -2, -2, 0, -1]> : tensor<6xi64>
  %y = nn.elementwise div %a, %b : !i6, !i6 -> !i6
  return %y : !i6
}

// CHECK-LABEL: func @narrow_integers_wrap
// CHECK-NEXT:    dense<[144, 254, 0, 2]>
func.func @narrow_integers_wrap() -> !bytes {
  %x = nn.constant dense<[200, 255, 128, 1]> : tensor<4xui8>
  %y = nn.elementwise add %x, %x : !bytes, !bytes -> !bytes
  return %y : !bytes
}

// CHECK-LABEL: func @large_unsigned_integers_are_not_negative
// CHECK-NEXT:    dense<[9223372036854775807, 0]>
// CHECK-NEXT:    dense<[false, true]>
func.func @large_unsigned_integers_are_not_negative() -> (!unsigned, !b2) {
  %a = nn.constant dense<[18446744073709551615, 1]> : tensor<2xui64>
  %b = nn.constant dense<2> : tensor<2xui64>
  %quotient = nn.elementwise div %a, %b : !unsigned, !unsigned -> !unsigned
  %less = nn.elementwise less %a, %b : !unsigned, !unsigned -> !b2
  return %quotient, %less : !unsigned, !b2
}

// CHECK-LABEL: func @ties_round_to_even
// CHECK-NEXT:    dense<[0.000000e+00, 2.000000e+00, 2.000000e+00, -2.000000e+00]>
// CHECK-NEXT:    dense<[0.000000e+00, 1.000000e+00, 2.000000e+00, -3.000000e+00]>
// CHECK-NEXT:    dense<[1.000000e+00, 2.000000e+00, 3.000000e+00, -2.000000e+00]>
func.func @ties_round_to_even() -> (!f4, !f4, !f4) {
  %x = nn.constant dense<[0.5, 1.5, 2.5, -2.5]> : tensor<4xf32>
  %round = nn.elementwise round %x : !f4 -> !f4
  %floor = nn.elementwise floor %x : !f4 -> !f4
  %ceil = nn.elementwise ceil %x : !f4 -> !f4
  return %round, %floor, %ceil : !f4, !f4, !f4
}

// CHECK-LABEL: func @real_functions_have_their_values
// CHECK-NEXT:    dense<[0.000000e+00, 1.41421{{[0-9]*}}]>
// CHECK-NEXT:    dense<[1.000000e+00, 7.38905{{[0-9]*}}]>
// CHECK-NEXT:    dense<[0xFF800000, 0.693147{{[0-9]*}}]>
// CHECK-NEXT:    dense<[0.000000e+00, 0.964027{{[0-9]*}}]>
// CHECK-NEXT:    dense<[5.000000e-01, {{0.880797[0-9]*|8.807970e-01}}]>
// CHECK-NEXT:    dense<[0.000000e+00, 0.995322{{[0-9]*}}]>
// CHECK-NEXT:    dense<[1.000000e+00, 4.000000e+00]>
func.func @real_functions_have_their_values() -> (!f2, !f2, !f2, !f2, !f2, !f2, !f2) {
  %x = nn.constant dense<[0.0, 2.0]> : tensor<2xf32>
  %sqrt = nn.elementwise sqrt %x : !f2 -> !f2
  %exp = nn.elementwise exp %x : !f2 -> !f2
  %log = nn.elementwise log %x : !f2 -> !f2
  %tanh = nn.elementwise tanh %x : !f2 -> !f2
  %sigmoid = nn.elementwise sigmoid %x : !f2 -> !f2
  %erf = nn.elementwise erf %x : !f2 -> !f2
  %pow = nn.elementwise pow %x, %x : !f2, !f2 -> !f2
  return %sqrt, %exp, %log, %tanh, %sigmoid, %erf, %pow : !f2, !f2, !f2, !f2, !f2, !f2, !f2
}

// CHECK-LABEL: func @min_and_max_pass_nan_on_from_either_side
// CHECK-NEXT:    dense<[0x7FC00000, 0x7FC00000, 1.000000e+00, 1.000000e+00]>
// CHECK-NEXT:    dense<[0x7FC00000, 0x7FC00000, 2.000000e+00, 2.000000e+00]>
func.func @min_and_max_pass_nan_on_from_either_side() -> (!f4, !f4) {
  %a = nn.constant dense<[0x7FC00000, 1.0, 1.0, 2.0]> : tensor<4xf32>
  %b = nn.constant dense<[1.0, 0x7FC00000, 2.0, 1.0]> : tensor<4xf32>
  %min = nn.elementwise min %a, %b : !f4, !f4 -> !f4
  %max = nn.elementwise max %a, %b : !f4, !f4 -> !f4
  return %min, %max : !f4, !f4
}

// CHECK-LABEL: func @comparisons_feed_logic_and_select
// CHECK-NEXT:    dense<[false, true, false, false]>
// CHECK-NEXT:    dense<[true, false, true, true]>
// CHECK-NEXT:    dense<[-1, 2, -3, -4]>
func.func @comparisons_feed_logic_and_select() -> (!b4, !b4, !i4) {
  %x = nn.constant dense<[1, 2, 3, 4]> : tensor<4xi64>
  %two = nn.constant dense<2> : tensor<4xi64>
  %atMost = nn.elementwise less_equal %x, %two : !i4, !i4 -> !b4
  %atLeast = nn.elementwise less_equal %two, %x : !i4, !i4 -> !b4
  %both = nn.elementwise and %atMost, %atLeast : !b4, !b4 -> !b4
  %other = nn.elementwise not %both : !b4 -> !b4
  %negated = nn.elementwise neg %x : !i4 -> !i4
  %y = nn.elementwise select %both, %x, %negated : !b4, !i4, !i4 -> !i4
  return %both, %other, %y : !b4, !b4, !i4
}

// CHECK-LABEL: func @cast_from_float_truncates_and_saturates
// CHECK-NEXT:    dense<[1, -1, 127, 0]> : tensor<4xi8>
func.func @cast_from_float_truncates_and_saturates() -> !nn.tensor<[4], i8> {
  %x = nn.constant dense<[1.9, -1.9, 300.0, 0x7FC00000]> : tensor<4xf32>
  %y = nn.elementwise cast %x : !f4 -> !nn.tensor<[4], i8>
  return %y : !nn.tensor<[4], i8>
}

// CHECK-LABEL: func @cast_between_integers_wraps_except_to_bool
// CHECK-NEXT:    dense<[255, 0, 44, 0]> : tensor<4xui8>
// CHECK-NEXT:    dense<[true, true, true, false]>
func.func @cast_between_integers_wraps_except_to_bool() -> (!bytes, !b4) {
  %x = nn.constant dense<[-1, 256, 300, 0]> : tensor<4xi64>
  %bytes = nn.elementwise cast %x : !i4 -> !bytes
  %bools = nn.elementwise cast %x : !i4 -> !b4
  return %bytes, %bools : !bytes, !b4
}

// Above 2048, float16 has only even numbers.
// CHECK-LABEL: func @cast_to_half_rounds_ties_to_even
// CHECK-NEXT:    dense<[2048, 2052, -2048, 1]>
func.func @cast_to_half_rounds_ties_to_even() -> !i4 {
  %x = nn.constant dense<[2049, 2051, -2049, 1]> : tensor<4xi64>
  %half = nn.elementwise cast %x : !i4 -> !nn.tensor<[4], f16>
  %y = nn.elementwise cast %half : !nn.tensor<[4], f16> -> !i4
  return %y : !i4
}

//===- Heavy ops ----------------------------------------------------------===//

// CHECK-LABEL: func @reduce_combines_the_listed_axes
// CHECK-NEXT:    dense<[14, 22]>
// CHECK-NEXT:    dense<[60, 672]>
// CHECK-NEXT{LITERAL}: dense<[[1, 2], [5, 6]]>
func.func @reduce_combines_the_listed_axes() -> (!i2, !i2, !i2x2) {
  %x = nn.constant dense<[[[1, 2], [3, 4]], [[5, 6], [7, 8]]]> : tensor<2x2x2xi64>
  %sum = nn.reduce add %x [0, 2] : !i2x2x2 -> !i2
  %product = nn.reduce mul %x [2, 0] : !i2x2x2 -> !i2
  %least = nn.reduce min %x [1] : !i2x2x2 -> !i2x2
  return %sum, %product, %least : !i2, !i2, !i2x2
}

// CHECK-LABEL: func @maximum_of_negative_numbers_is_negative
// CHECK-NEXT:    dense<-2> : tensor<i64>
func.func @maximum_of_negative_numbers_is_negative() -> !i {
  %x = nn.constant dense<[-3, -2]> : tensor<2xi64>
  %y = nn.reduce max %x [0] : !i2 -> !i
  return %y : !i
}

// CHECK-LABEL: func @softmax_takes_its_axes_together_and_does_not_overflow
// CHECK-NEXT{LITERAL}: dense<[[5.000000e-01, 1.000000e+00], [5.000000e-01, 0.000000e+00]]>
// CHECK-NEXT{LITERAL}: dense<[[0.333333343, 0.333333343], [0.333333343, 0.000000e+00]]>
func.func @softmax_takes_its_axes_together_and_does_not_overflow() -> (!f2x2, !f2x2) {
  %x = nn.constant dense<[[1000.0, 1000.0], [1000.0, 0.0]]> : tensor<2x2xf32>
  %columns = nn.softmax %x [0] : !f2x2 -> !f2x2
  %all = nn.softmax %x [0, 1] : !f2x2 -> !f2x2
  return %columns, %all : !f2x2, !f2x2
}

// CHECK-LABEL: func @contract_follows_its_equation
// CHECK-NEXT{LITERAL}: dense<[[19, 22], [43, 50]]>
// CHECK-NEXT{LITERAL}: dense<[[17, 39], [23, 53]]>
// CHECK-NEXT:    dense<[17, 53]>
func.func @contract_follows_its_equation() -> (!i2x2, !i2x2, !i2) {
  %a = nn.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %b = nn.constant dense<[[5, 6], [7, 8]]> : tensor<2x2xi64>
  %plain = nn.contract "mk,kn->mn" %a, %b : !i2x2, !i2x2 -> !i2x2
  %turned = nn.contract "mk,nk->nm" %a, %b : !i2x2, !i2x2 -> !i2x2
  %batched = nn.contract "bk,bk->b" %a, %b : !i2x2, !i2x2 -> !i2
  return %plain, %turned, %batched : !i2x2, !i2x2, !i2
}

!signal = !nn.tensor<[1, 1, 5], i64>
!taps = !nn.tensor<[1, 1, 2], i64>
// The padded input is 0 1 2 3 4 5 0 0, and the taps meet (0, 2), (2, 4) and (4, 0).
// CHECK-LABEL: func @conv_strides_dilates_and_pads_unevenly
// CHECK-NEXT{LITERAL}: dense<[[[2, 24, 40]]]>
func.func @conv_strides_dilates_and_pads_unevenly() -> !nn.tensor<[1, 1, 3], i64> {
  %x = nn.constant dense<[[[1, 2, 3, 4, 5]]]> : tensor<1x1x5xi64>
  %w = nn.constant dense<[[[10, 1]]]> : tensor<1x1x2xi64>
  %y = nn.conv %x, %w strides [2] dilations [2] pads [1, 2] groups 1
      : !signal, !taps -> !nn.tensor<[1, 1, 3], i64>
  return %y : !nn.tensor<[1, 1, 3], i64>
}

!channels = !nn.tensor<[1, 4, 1], i64>
!grouped = !nn.tensor<[4, 2, 1], i64>
// CHECK-LABEL: func @conv_groups_read_their_own_channels
// CHECK-NEXT{LITERAL}: dense<[[[12], [21], [34], [43]]]>
func.func @conv_groups_read_their_own_channels() -> !channels {
  %x = nn.constant dense<[[[1], [2], [3], [4]]]> : tensor<1x4x1xi64>
  %w = nn.constant dense<[[[10], [1]], [[1], [10]], [[10], [1]], [[1], [10]]]> : tensor<4x2x1xi64>
  %y = nn.conv %x, %w strides [1] dilations [1] pads [0, 0] groups 2
      : !channels, !grouped -> !channels
  return %y : !channels
}

!plane = !nn.tensor<[1, 1, 2, 2], i64>
// The padded input has the rows 0 0 0, 1 2 0 and 3 4 0.
// CHECK-LABEL: func @conv_lists_leading_pads_first
// CHECK-NEXT{LITERAL}: dense<[[[[12, 20], [1234, 2040]]]]>
func.func @conv_lists_leading_pads_first() -> !plane {
  %x = nn.constant dense<[[[[1, 2], [3, 4]]]]> : tensor<1x1x2x2xi64>
  %w = nn.constant dense<[[[[1000, 100], [10, 1]]]]> : tensor<1x1x2x2xi64>
  %y = nn.conv %x, %w strides [1, 1] dilations [1, 1] pads [1, 0, 0, 1] groups 1
      : !plane, !plane -> !plane
  return %y : !plane
}

//===- Sizes --------------------------------------------------------------===//

// CHECK-LABEL: func @shape_gather_concat_is_one_list
// CHECK-NEXT:    %[[Y:.+]] = nn.sizes [W, N, -1] :
// CHECK-NEXT:    return %[[Y]]
func.func @shape_gather_concat_is_one_list() -> !i3 {
  %shape = nn.sizes [N, 3, H, W] : !i4
  %i = nn.constant dense<[-1, 0]> : tensor<2xi64>
  %picked = nn.gather %shape, %i axis 0 : !i4, !i2 -> !i2
  %rest = nn.constant dense<-1> : tensor<1xi64>
  %y = nn.concat %picked, %rest axis 0 : !i2, !i1 -> !i3
  return %y : !i3
}

// CHECK-LABEL: func @fixed_size_of_a_symbolic_shape_is_a_constant
// CHECK-NEXT:    nn.constant dense<3> : tensor<i64>
func.func @fixed_size_of_a_symbolic_shape_is_a_constant() -> !i {
  %shape = nn.sizes [N, 3] : !i2
  %i = nn.constant dense<1> : tensor<i64>
  %y = nn.gather %shape, %i axis 0 : !i2, !i -> !i
  return %y : !i
}

// CHECK-LABEL: func @list_with_no_symbols_is_a_constant
// CHECK-NEXT:    nn.constant dense<[2, 3]>
func.func @list_with_no_symbols_is_a_constant() -> !i2 {
  %y = nn.sizes [2, 3] : !i2
  return %y : !i2
}

// CHECK-LABEL: func @arithmetic_on_sizes_gives_expressions
// CHECK-NEXT:    nn.sizes [floordiv(H, 2), 2*W] :
// CHECK-NEXT:    nn.sizes [-2*H + H*H, -8*W + 16*W*W] :
// CHECK-NEXT:    nn.sizes [min(H, 2), min(4*W, 2)] : !nn.tensor<[2], i32>
func.func @arithmetic_on_sizes_gives_expressions() -> (!i2, !i2, !nn.tensor<[2], i32>) {
  %shape = nn.sizes [H, 4*W] : !i2
  %two = nn.constant dense<2> : tensor<2xi64>
  %half = nn.elementwise div %shape, %two : !i2, !i2 -> !i2
  %fewer = nn.elementwise sub %shape, %two : !i2, !i2 -> !i2
  %product = nn.elementwise mul %fewer, %shape : !i2, !i2 -> !i2
  %least = nn.elementwise min %shape, %two : !i2, !i2 -> !i2
  %narrow = nn.elementwise cast %least : !i2 -> !nn.tensor<[2], i32>
  return %half, %product, %narrow : !i2, !i2, !nn.tensor<[2], i32>
}

// How exporters spell the -1 of an Expand.
// CHECK-LABEL: func @comparison_that_ranges_decide_selects_sizes
// CHECK-NEXT:    %[[Y:.+]] = nn.sizes [N, 1] :
// CHECK-NEXT:    return %[[Y]]
func.func @comparison_that_ranges_decide_selects_sizes() -> !i2 {
  %shape = nn.sizes [N, -1] : !i2
  %open = nn.constant dense<-1> : tensor<2xi64>
  %ones = nn.constant dense<1> : tensor<2xi64>
  %isOpen = nn.elementwise equal %shape, %open : !i2, !i2 -> !b2
  %y = nn.elementwise select %isOpen, %ones, %shape : !b2, !i2, !i2 -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @only_comparisons_that_ranges_decide_fold
// CHECK:         dense<[true, false]>
// CHECK-NEXT:    nn.elementwise less
func.func @only_comparisons_that_ranges_decide_fold() -> (!b2, !b2) {
  %shape = nn.sizes [N{1 to 8}, M{9 to 16}] : !i2
  %eight = nn.constant dense<8> : tensor<2xi64>
  %decided = nn.elementwise less_equal %shape, %eight : !i2, !i2 -> !b2
  %open = nn.elementwise less %shape, %eight : !i2, !i2 -> !b2
  return %decided, %open : !b2, !b2
}

// CHECK-LABEL: func @division_of_a_size_that_may_be_negative_rounds_toward_zero
// CHECK-NEXT:    nn.sizes [-floordiv(max(-H + 3, 0), 2) + floordiv(max(H - 3, 0), 2), floordiv(W, 2)]
func.func @division_of_a_size_that_may_be_negative_rounds_toward_zero() -> !i2 {
  %shape = nn.sizes [H - 3, W] : !i2
  %two = nn.constant dense<2> : tensor<2xi64>
  %y = nn.elementwise div %shape, %two : !i2, !i2 -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @division_of_a_size_by_zero_stays
// CHECK:         nn.elementwise div
func.func @division_of_a_size_by_zero_stays() -> !i2 {
  %shape = nn.sizes [H, W] : !i2
  %zero = nn.constant dense<0> : tensor<2xi64>
  %y = nn.elementwise div %shape, %zero : !i2, !i2 -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @arithmetic_that_could_overflow_stays
// CHECK:         nn.elementwise add
func.func @arithmetic_that_could_overflow_stays() -> !i2 {
  %shape = nn.sizes [H, W] : !i2
  %huge = nn.constant dense<9223372036854775807> : tensor<2xi64>
  %y = nn.elementwise add %shape, %huge : !i2, !i2 -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @size_as_a_float_stays
// CHECK:         nn.elementwise cast
func.func @size_as_a_float_stays() -> !f2 {
  %shape = nn.sizes [H, W] : !i2
  %y = nn.elementwise cast %shape : !i2 -> !f2
  return %y : !f2
}

// CHECK-LABEL: func @gather_at_symbolic_indices_stays
// CHECK:         nn.gather
func.func @gather_at_symbolic_indices_stays() -> !i2 {
  %x = nn.constant dense<[1, 2, 3]> : tensor<3xi64>
  %i = nn.sizes [H, W] : !i2
  %y = nn.gather %x, %i axis 0 : !i3, !i2 -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @view_with_a_symbol_in_its_map_or_shape_stays
// CHECK:         nn.view
// CHECK-NEXT:    nn.view
func.func @view_with_a_symbol_in_its_map_or_shape_stays() -> (!i2, !nn.tensor<[N{0 to 1}], i64>) {
  %x = nn.constant dense<[1, 2, 3]> : tensor<3xi64>
  %shifted = nn.view %x [d0 + N{0 to 1}] : !i3 -> !i2
  %cut = nn.view %x [d0] : !i3 -> !nn.tensor<[N{0 to 1}], i64>
  return %shifted, %cut : !i2, !nn.tensor<[N{0 to 1}], i64>
}

// CHECK-LABEL: func @op_with_an_unknown_operand_stays
// CHECK:         nn.elementwise add
func.func @op_with_an_unknown_operand_stays(%x: !i2) -> !i2 {
  %shape = nn.sizes [H, W] : !i2
  %y = nn.elementwise add %shape, %x : !i2, !i2 -> !i2
  return %y : !i2
}

//===- Splats, empty tensors and growth -----------------------------------===//

!huge = !nn.tensor<[100000, 100000], i64>
// CHECK-LABEL: func @splat_of_any_size_folds
// CHECK-NEXT:    nn.constant dense<9> : tensor<100000x100000xi64>
// CHECK-NEXT:    return
func.func @splat_of_any_size_folds() -> !huge {
  %x = nn.constant dense<3> : tensor<1x1xi64>
  %b = nn.broadcast %x : !i1x1 -> !huge
  %y = nn.elementwise mul %b, %b : !huge, !huge -> !huge
  return %y : !huge
}

// CHECK-LABEL: func @padded_splat_is_no_splat
// CHECK-NEXT:    dense<[9, 3, 3, 9]>
func.func @padded_splat_is_no_splat() -> !i4 {
  %x = nn.constant dense<3> : tensor<2xi64>
  %fill = nn.constant dense<9> : tensor<i64>
  %y = nn.view %x [d0 - 1] fill %fill : !i2, !i -> !i4
  return %y : !i4
}

!empty = !nn.tensor<[2, 0], f32>
!rows = !nn.tensor<["n", 0], f32>
// CHECK-LABEL: func @empty_result_of_symbolic_shape_computes_nothing
// CHECK-NEXT:    nn.constant
// CHECK-NOT:     exp
// CHECK:         nn.broadcast
func.func @empty_result_of_symbolic_shape_computes_nothing(%x: !rows) -> !rows {
  %y = nn.elementwise exp %x : !rows -> !rows
  return %y : !rows
}

// CHECK-LABEL: func @empty_result_is_a_constant
// CHECK-NEXT:    nn.constant dense<> : tensor<2x0xf32>
// CHECK-NEXT:    return
func.func @empty_result_is_a_constant(%x: !empty) -> !empty {
  %y = nn.elementwise exp %x : !empty -> !empty
  return %y : !empty
}

// CHECK-LABEL: func @reduction_over_nothing_gives_its_identity
// CHECK-NEXT:    dense<0.000000e+00> : tensor<2xf32>
// CHECK-NEXT:    dense<1.000000e+00> : tensor<2xf32>
// CHECK-NEXT:    dense<0xFF800000> : tensor<2xf32>
// CHECK-NEXT:    dense<0.000000e+00> : tensor<2x2xf32>
func.func @reduction_over_nothing_gives_its_identity(%x: !empty) -> (!f2, !f2, !f2, !f2x2) {
  %sum = nn.reduce add %x [1] : !empty -> !f2
  %product = nn.reduce mul %x [1] : !empty -> !f2
  %peak = nn.reduce max %x [1] : !empty -> !f2
  %matrix = nn.contract "mk,nk->mn" %x, %x : !empty, !empty -> !f2x2
  return %sum, %product, %peak, %matrix : !f2, !f2, !f2, !f2x2
}

// CHECK-LABEL: func @padding_of_nothing_is_all_fill
// CHECK-NEXT:    %[[R:.+]] = nn.reshape %arg1
// CHECK-NEXT:    nn.broadcast %[[R]] : {{.*}} -> !nn.tensor<[2, 2], f32>
func.func @padding_of_nothing_is_all_fill(%x: !empty, %fill: !nn.tensor<[], f32>) -> !f2x2 {
  %y = nn.view %x [d0, d1 - 1] fill %fill : !empty, !nn.tensor<[], f32> -> !f2x2
  return %y : !f2x2
}

// CHECK-LABEL: func @empty_part_adds_nothing_to_a_concat
// CHECK-NEXT{LITERAL}: dense<[[1, 2], [3, 4]]>
func.func @empty_part_adds_nothing_to_a_concat() -> !i2x2 {
  %a = nn.constant dense<> : tensor<2x0xi64>
  %b = nn.constant dense<[[1, 2], [3, 4]]> : tensor<2x2xi64>
  %y = nn.concat %a, %b axis 1 : !i2x0, !i2x2 -> !i2x2
  return %y : !i2x2
}

// Each further row adds 16 bytes, and 65536 of them make 1 MiB.
// CHECK-LABEL: func @growth_of_one_mebibyte_folds
// CHECK-NEXT:    nn.constant dense<[1, 2]>
// CHECK-NEXT:    return
func.func @growth_of_one_mebibyte_folds() -> !i2 {
  %x = nn.constant dense<[[1, 2]]> : tensor<1x2xi64>
  %b = nn.broadcast %x : !i1x2 -> !nn.tensor<[65537, 2], i64>
  %y = nn.view %b [65536, d0] : !nn.tensor<[65537, 2], i64> -> !i2
  return %y : !i2
}

// CHECK-LABEL: func @larger_growth_stays
// CHECK:         nn.broadcast
func.func @larger_growth_stays() -> !nn.tensor<[65538, 2], i64> {
  %x = nn.constant dense<[[1, 2]]> : tensor<1x2xi64>
  %y = nn.broadcast %x : !i1x2 -> !nn.tensor<[65538, 2], i64>
  return %y : !nn.tensor<[65538, 2], i64>
}

!pair = !nn.tensor<[1, 2], i32>
// CHECK-LABEL: func @widening_cast_is_not_growth
// CHECK-NEXT:    nn.constant dense<[1, 2]> : tensor<2xi64>
// CHECK-NEXT:    return
func.func @widening_cast_is_not_growth() -> !i2 {
  %x = nn.constant dense<[[1, 2]]> : tensor<1x2xi32>
  %b = nn.broadcast %x : !pair -> !nn.tensor<[131073, 2], i32>
  %wide = nn.elementwise cast %b : !nn.tensor<[131073, 2], i32> -> !nn.tensor<[131073, 2], i64>
  %y = nn.view %wide [131072, d0] : !nn.tensor<[131073, 2], i64> -> !i2
  return %y : !i2
}

!many = !nn.tensor<[1024], f32>
// CHECK-LABEL: func @narrow_weights_and_their_scales_stay_small
// CHECK:         nn.elementwise cast
// CHECK:         nn.view
// CHECK:         nn.elementwise mul
func.func @narrow_weights_and_their_scales_stay_small() -> !many {
  %pair = nn.constant dense<[3, 4]> : tensor<2xi8>
  %w = nn.view %pair [mod(d0, 2)] : !nn.tensor<[2], i8> -> !nn.tensor<[1024], i8>
  %scales = nn.constant dense<[1.0, 2.0]> : tensor<2xf32>
  %wide = nn.elementwise cast %w : !nn.tensor<[1024], i8> -> !many
  %spread = nn.view %scales [floordiv(d0, 512)] : !nn.tensor<[2], f32> -> !many
  %y = nn.elementwise mul %wide, %spread : !many, !many -> !many
  return %y : !many
}

// CHECK-LABEL: func @long_reduction_is_left_to_the_device
// CHECK:         nn.reduce add
func.func @long_reduction_is_left_to_the_device() -> !nn.tensor<[], f32> {
  %ones = nn.constant dense<1.0> : tensor<40000x40000xf32>
  %sum = nn.reduce add %ones [0, 1] : !nn.tensor<[40000, 40000], f32> -> !nn.tensor<[], f32>
  return %sum : !nn.tensor<[], f32>
}
