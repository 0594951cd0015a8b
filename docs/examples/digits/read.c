/* read-digit digits.vkpack: draws a stroke, and asks the network which digit that is. */
#include <stdio.h>
#include <vkpack.h>

int main(int argc, char **argv) {
  float image[28][28] = {0};
  for (int row = 4; row < 24; ++row)
    image[row][13] = image[row][14] = 1;

  const int64_t shape[] = {1, 1, 28, 28};
  const vkpack_tensor_info input = {sizeof input, 0, VKPACK_FLOAT32, 4, shape, image, sizeof image};
  const vkpack_pack_info file = {sizeof file, argc > 1 ? argv[1] : "digits.vkpack"};
  vkpack_pack *pack = NULL;
  vkpack_device *device = NULL;
  vkpack_model *model = NULL;
  vkpack_session *session = NULL;
  const void *output = NULL;
  const int failed = vkpack_pack_open(&file, &pack) || vkpack_device_create(NULL, &device) ||
                     vkpack_model_load(device, pack, NULL, &model) ||
                     vkpack_session_create(model, NULL, &session) ||
                     vkpack_session_set_input(session, &input) || vkpack_session_run(session) ||
                     vkpack_session_get_output(session, 0, NULL, &output);

  if (failed)
    fprintf(stderr, "error: %s\n", vkpack_last_error());
  for (int digit = 0; !failed && digit < 10; ++digit)
    printf("%d: %.3f\n", digit, ((const float *)output)[digit]);
  vkpack_session_destroy(session);
  vkpack_model_destroy(model);
  vkpack_device_destroy(device);
  vkpack_pack_destroy(pack);
  return failed;
}
