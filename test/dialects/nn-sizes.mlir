// RUN: vkmlc-opt %s | FileCheck %s
// RUN: vkmlc-opt %s | vkmlc-opt | FileCheck %s

// CHECK-LABEL: @sums_and_products_are_expanded
// CHECK-SAME:    <[2*H + 5, H*H - 1, 0, -H + 4, 7], f32>
func.func private @sums_and_products_are_expanded(
    !nn.tensor<[2*(H + 3) - 1, (H + 1)*(H - 1), H - H, -H + 4, 2*3 + 1], f32>)

// CHECK-LABEL: @terms_and_factors_are_sorted
// CHECK-SAME:    <[H*W, H*W, H + W + 1, 3*H*W + 1], f32>
func.func private @terms_and_factors_are_sorted(
    !nn.tensor<[W*H, H*W, W + H + 1, 1 + W*2*H + H*W], f32>)

// CHECK-LABEL: @plain_names_lose_their_quotes
// CHECK-SAME:    <[batch_size, d, index, to], f32>
func.func private @plain_names_lose_their_quotes(
    !nn.tensor<["batch_size", "d", "index", "to"], f32>)

// CHECK-LABEL: @ambiguous_names_keep_their_quotes
// CHECK-SAME:    <["d0", "f32", "min", "2x", "a + b>", "say \22hi\22"], f32>
func.func private @ambiguous_names_keep_their_quotes(
    !nn.tensor<["d0", "f32", "min", "2x", "a + b>", "say \"hi\""], f32>)

// CHECK-LABEL: @ranges_are_kept
// CHECK-SAME:    <[N{1 to 8}, "a b"{2 to 4}], f32>
func.func private @ranges_are_kept(
    !nn.tensor<[N{1 to 8}, "a b"{2 to 4}], f32>)

// CHECK-LABEL: @trivial_ranges_vanish
// CHECK-SAME:    <[4, N], f32>
func.func private @trivial_ranges_vanish(
    !nn.tensor<[N{4 to 4}, N{0 to 2147483647}], f32>)

// CHECK-LABEL: @division_of_numbers_rounds_down
// CHECK-SAME:    <[3, 6, 3, 1], f32>
func.func private @division_of_numbers_rounds_down(
    !nn.tensor<[floordiv(7, 2), floordiv(-7, 2) + 10, mod(7, 4), mod(-7, 4)], f32>)

// CHECK-LABEL: @multiples_leave_a_division
// CHECK-SAME:    <[H + floordiv(W + 1, 4) + 2, mod(W + 1, 4), floordiv(H + 1, 2) - 1], f32>
func.func private @multiples_leave_a_division(
    !nn.tensor<[floordiv(4*H + W + 9, 4), mod(4*H + W + 9, 4), floordiv(H - 1, 2)], f32>)

// CHECK-LABEL: @common_factors_cancel
// CHECK-SAME:    <[floordiv(H, 2), floordiv(H, 2), 2*mod(H, 2) + 1], f32>
func.func private @common_factors_cancel(
    !nn.tensor<[floordiv(2*H, 4), floordiv(2*H + 1, 4), mod(2*H + 1, 4)], f32>)

// CHECK-LABEL: @small_term_is_a_low_digit
// CHECK-SAME:    <[floordiv(H, 2), r{0 to 3} + 4*mod(H, 2)], f32>
func.func private @small_term_is_a_low_digit(
    !nn.tensor<[floordiv(4*H + r{0 to 3}, 8), mod(4*H + r{0 to 3}, 8)], f32>)

// CHECK-LABEL: @term_that_may_carry_is_no_digit
// CHECK-SAME:    <[floordiv(r{0 to 4} + 4*H, 8), mod(r{0 to 4} + 4*H, 8)], f32>
func.func private @term_that_may_carry_is_no_digit(
    !nn.tensor<[floordiv(4*H + r{0 to 4}, 8), mod(4*H + r{0 to 4}, 8)], f32>)

// CHECK-LABEL: @nested_divisions_merge
// CHECK-SAME:    <[floordiv(H + 3, 4), mod(floordiv(H, 2), 4), mod(H, 4)], f32>
func.func private @nested_divisions_merge(
    !nn.tensor<[floordiv(floordiv(H + 1, 2) + 1, 2), floordiv(mod(H, 8), 2), mod(mod(H, 8), 4)], f32>)

// CHECK-LABEL: @unrelated_divisions_stay_nested
// CHECK-SAME:    <[floordiv(mod(H, 7), 2), mod(mod(H, 6), 4), floordiv(3*floordiv(H, 2), 2)], f32>
func.func private @unrelated_divisions_stay_nested(
    !nn.tensor<[floordiv(mod(H, 7), 2), mod(mod(H, 6), 4), floordiv(3*floordiv(H, 2), 2)], f32>)

// CHECK-LABEL: @range_decides_a_division
// CHECK-SAME:    <[1, N{8 to 15} - 8, floordiv(N{8 to 16}, 8)], f32>
func.func private @range_decides_a_division(
    !nn.tensor<[floordiv(N{8 to 15}, 8), mod(N{8 to 15}, 8), floordiv(N{8 to 16}, 8)], f32>)

// CHECK-LABEL: @symbolic_divisor_takes_its_multiples
// CHECK-SAME:    <[3*H, mod(1, W), 1, floordiv(H, W)], f32>
func.func private @symbolic_divisor_takes_its_multiples(
    !nn.tensor<[floordiv(6*H*W, 2*W), mod(H*W + 1, W), floordiv(H + 1, H + 1), floordiv(H, W)], f32>)

// CHECK-LABEL: @range_decides_an_extremum
// CHECK-SAME:    <[N{1 to 8}, 8, H, H], f32>
func.func private @range_decides_an_extremum(
    !nn.tensor<[min(N{1 to 8}, 8), max(N{1 to 8}, 8), max(H, 0), min(H + 1, H)], f32>)

// CHECK-LABEL: @open_extremum_has_one_operand_order
// CHECK-SAME:    <[min(N{1 to 8}, 7), min(N{1 to 8}, 7), max(W, H), max(W, H)], f32>
func.func private @open_extremum_has_one_operand_order(
    !nn.tensor<[min(7, N{1 to 8}), min(N{1 to 8}, 7), max(H, W), max(W, H)], f32>)

// CHECK-LABEL: @equal_polynomials_are_one_type
func.func @equal_polynomials_are_one_type(%x: !nn.tensor<[W*(H + 1)], f32>)
    -> !nn.tensor<[W + H*W], f32> {
  return %x : !nn.tensor<[(1 + H)*W], f32>
}
