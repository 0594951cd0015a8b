/* A program written against the first release, which must never be changed to keep it passing.
 * Its pack appends x[n, 2] to a state, and gives the sum of each of the state's columns. */
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <vkpack.h>

static int failures = 0;

static void expect(int holds, int line) {
  if (!holds)
    fprintf(stderr, "line %d: %s\n", line, vkpack_last_error());
  failures += !holds;
}
#define EXPECT(condition) expect(condition, __LINE__)
#define OK(call) EXPECT((call) == VKPACK_OK)
/* The struct_size of a binary that was built when `field` was the last. */
#define SIZE_UP_TO(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

static void step(vkpack_session *session, const float *rows, int64_t count, float a, float b) {
  const int64_t shape[] = {count, 2};
  const vkpack_tensor_info x = {SIZE_UP_TO(vkpack_tensor_info, byte_count),
                                0,
                                VKPACK_FLOAT32,
                                2,
                                shape,
                                rows,
                                count * 2 * sizeof(float)};
  const vkpack_tensor_desc *desc = NULL;
  const void *data = NULL;
  OK(vkpack_session_set_input(session, &x));
  OK(vkpack_session_start(session));
  OK(vkpack_session_wait(session, UINT64_MAX));
  OK(vkpack_session_get_output(session, 0, &desc, &data));
  const float *sums = data;
  EXPECT(desc && desc->rank == 1 && desc->shape[0] == 2 && sums && sums[0] == a && sums[1] == b);
}

int main(int argc, char **argv) {
  const vkpack_pack_info file = {SIZE_UP_TO(vkpack_pack_info, byte_count), argv[argc - 1]};
  const vkpack_model_info load = {SIZE_UP_TO(vkpack_model_info, cache_path), "portable"};
  const vkpack_session_info plain = {SIZE_UP_TO(vkpack_session_info, seed)};
  vkpack_pack *pack = NULL;
  vkpack_device *device = NULL;
  vkpack_model *model = NULL;
  vkpack_session *session = NULL;
  OK(vkpack_pack_open(&file, &pack));
  OK(vkpack_device_create(NULL, &device));
  OK(vkpack_model_load(device, pack, &load, &model));
  OK(vkpack_session_create(model, &plain, &session));
  if (failures == 0) {
    const vkpack_pack_desc *desc = vkpack_pack_describe(pack);
    EXPECT(desc->input_count == 2 && strcmp(desc->inputs[0]->name, "x") == 0);
    EXPECT(desc->inputs[0]->shape[0] == VKPACK_SYMBOLIC && desc->states[0]->growth_axis == 0);
    EXPECT(vkpack_session_run(session) == VKPACK_INVALID_ARGUMENT);

    const float rows[] = {1, 10, 2, 20, 3, 30};
    const vkpack_tensor_desc *state = NULL;
    const void *data = NULL;
    step(session, rows, 2, 3, 30);
    step(session, rows + 4, 1, 6, 60);
    OK(vkpack_session_get_state(session, 0, &state, &data));
    EXPECT(state && state->shape[0] == 3 && data && ((const float *)data)[5] == 30);
    OK(vkpack_session_reset_states(session));
    step(session, rows, 1, 1, 10);
  }
  vkpack_session_destroy(session);
  vkpack_model_destroy(model);
  vkpack_device_destroy(device);
  vkpack_pack_destroy(pack);
  return failures != 0;
}
