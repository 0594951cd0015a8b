/* decode PACK COUNT TOKEN...: prints the COUNT tokens that follow a prompt. The pack is a decoder
   that was compiled with --state and --next-token greedy. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <vkpack.h>

enum { kContext = 2048, kChunk = 256 };

static int64_t tokens[kContext + 1], positions[kContext], mask[kContext];

/* Runs the tokens from `past` up to `total`. The cache holds those before them. */
static int step(vkpack_session *session, const vkpack_pack_desc *pack, int64_t past,
                int64_t total) {
  for (size_t i = 0; i < pack->input_count; ++i) {
    const char *name = pack->inputs[i]->name;
    const int isMask = strcmp(name, "attention_mask") == 0;
    const int64_t *fresh = strcmp(name, "position_ids") == 0 ? positions : tokens;
    const int64_t shape[] = {1, isMask ? total : total - past};
    const vkpack_tensor_info input = {sizeof input,
                                      i,
                                      VKPACK_INT64,
                                      2,
                                      shape,
                                      isMask ? mask : fresh + past,
                                      shape[1] * sizeof(int64_t)};
    if (pack->inputs[i]->state == VKPACK_NONE && vkpack_session_set_input(session, &input))
      return 1;
  }
  return vkpack_session_run(session) != VKPACK_OK;
}

static int generate(vkpack_session *session, const vkpack_pack_desc *pack, int64_t known,
                    int64_t wanted) {
  for (int64_t past = 0; known < wanted;) {
    const int64_t total = known - past > kChunk ? past + kChunk : known;
    const void *next = NULL;
    if (step(session, pack, past, total) || vkpack_session_get_output(session, 0, NULL, &next))
      return 1;
    past = total;
    if (past == known) {
      tokens[known++] = *(const int64_t *)next;
      printf("%lld\n", (long long)tokens[past]);
    }
  }
  return 0;
}

int main(int argc, char **argv) {
  const int64_t known = argc - 3, count = argc > 2 ? strtoll(argv[2], NULL, 10) : 0;
  if (known < 1 || count < 1 || count > kContext - known) {
    fprintf(stderr, "usage: decode PACK COUNT TOKEN..., with at most %d tokens in all\n", kContext);
    return 2;
  }
  for (int i = 0; i < kContext; ++i) {
    tokens[i] = i < known ? strtoll(argv[3 + i], NULL, 10) : 0;
    positions[i] = i;
    mask[i] = 1;
  }

  const vkpack_pack_info file = {sizeof file, argv[1]};
  vkpack_pack *pack = NULL;
  vkpack_device *device = NULL;
  vkpack_model *model = NULL;
  vkpack_session *session = NULL;
  const int failed = vkpack_pack_open(&file, &pack) || vkpack_device_create(NULL, &device) ||
                     vkpack_model_load(device, pack, NULL, &model) ||
                     vkpack_session_create(model, NULL, &session) ||
                     generate(session, vkpack_pack_describe(pack), known, known + count);
  if (failed)
    fprintf(stderr, "error: %s\n", vkpack_last_error());
  vkpack_session_destroy(session);
  vkpack_model_destroy(model);
  vkpack_device_destroy(device);
  vkpack_pack_destroy(pack);
  return failed;
}
