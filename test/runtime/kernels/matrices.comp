#version 450
// result = 2 * (a b) + 1, for square matrices that pass through shared arrays of STAGED and KEPT.
#extension GL_EXT_control_flow_attributes : require
#extension GL_EXT_shader_explicit_arithmetic_types : require
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_KHR_shader_subgroup_basic : require
#ifdef SIZED_BY_COLUMNS
layout(local_size_x_id = 1) in;
#else
layout(local_size_x = 64) in;
#endif
#ifndef LEFT
#define LEFT float16_t
#define RIGHT float16_t
#define SUM float
#endif
#ifndef RESULT
#define RESULT SUM
#endif
#ifndef DEEPER
#define DEEPER 1
#endif
layout(constant_id = 0) const uint rows = 1;
layout(constant_id = 1) const uint columns = 1;
layout(constant_id = 2) const uint listedDepth = 1;
const uint depth = listedDepth * DEEPER;
layout(binding = 0) readonly buffer A { STAGED a[]; };
layout(binding = 1) readonly buffer B { STAGED b[]; };
layout(binding = 2) writeonly buffer Result { KEPT result[]; };
layout(push_constant) uniform Constants { uint offset, padding, resultOffset, stepsBy8; };

// PER_STAGED and PER_KEPT are the numbers of a matrix's elements in one of each array's.
const uint side = 32, stagedRow = side / PER_STAGED, keptRow = side / PER_KEPT;
shared STAGED operands[2][side * (stagedRow + 8) + rows];
shared KEPT kept[side * keptRow + 8];

#define Sums(type) coopmat<type, gl_ScopeSubgroup, rows, columns, gl_MatrixUseAccumulator>
// The bits of BY_COLUMNS say which of a, b and the result are column-major.
#define PLACE(bit, start, row, column, stride, per)                                                \
  start + ((BY_COLUMNS & bit) != 0 ? column * stride + row / per : row * stride + column / per),   \
      stride, int((BY_COLUMNS & bit) != 0)

void main() {
  const uint stride = stagedRow + padding, own = gl_LocalInvocationID.x;
  for (uint i = own; i < side * stagedRow; i += gl_WorkGroupSize.x) {
    operands[0][offset + i / stagedRow * stride + i % stagedRow] = a[i];
    operands[1][offset + i / stagedRow * stride + i % stagedRow] = b[i];
  }
  barrier();
  SUM factor = SUM(2);

  // Subgroups that have no row of their own repeat one.
  const uint turns = max(side / rows / gl_NumSubgroups, 1);
  [[dont_unroll]] for (uint turn = 0; turn < turns; ++turn) {
    const uint row = (gl_SubgroupID * turns + turn) * rows % side;
    Sums(SUM) sums[side / columns];
    for (uint j = 0; j < side / columns; ++j)
      sums[j] = Sums(SUM)(0);
    [[dont_unroll]] for (uint k = 0; k < side; k += stepsBy8 != 0 ? 8 : depth) {
      coopmat<LEFT, gl_ScopeSubgroup, rows, depth, gl_MatrixUseA> left;
      coopmat<RIGHT, gl_ScopeSubgroup, depth, columns, gl_MatrixUseB> right;
      coopMatLoad(left, operands[0], PLACE(1, offset, row, k, stride, PER_STAGED));
      [[dont_unroll]] for (uint j = 0; j < side / columns; ++j) {
        coopMatLoad(right, operands[1], PLACE(2, offset, k, j * columns, stride, PER_STAGED));
        sums[j] = coopMatMulAdd(left, right, sums[j]);
      }
    }
    [[dont_unroll]] for (uint j = 0; j < side / columns; ++j) {
      Sums(RESULT) made = Sums(RESULT)(sums[j] * factor * Sums(SUM)(1) + Sums(SUM)(factor - 1));
      coopMatStore(made, kept, PLACE(4, resultOffset, row, j * columns, keptRow, PER_KEPT));
    }
  }
  barrier();
  for (uint i = own; i < side * keptRow; i += gl_WorkGroupSize.x)
    result[i] = kept[resultOffset + i];
}
