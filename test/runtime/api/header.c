/* The public header is C99, and the shared library serves a C program. */
#include <vkpack.h>

int main(void) {
  vkpack_pack *pack = NULL;
  return vkpack_pack_open(NULL, &pack) != VKPACK_INVALID_ARGUMENT || *vkpack_last_error() == '\0';
}
