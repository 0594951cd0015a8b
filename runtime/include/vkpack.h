/* libvkpack runs the packs that vkmlc compiles, on a Vulkan device.
 *
 * Errors: a function that can fail returns a status. If that is not VKPACK_OK, its `out_` handle is
 *   NULL, nothing stays allocated, and vkpack_last_error() gives the cause. Each such function may
 *   return VKPACK_INVALID_ARGUMENT and VKPACK_OUT_OF_MEMORY, and VKPACK_DEVICE_ERROR if it uses a
 *   device; other errors are listed with the function.
 * Ownership: what the caller creates it destroys, sessions before their model and models before
 *   their device. Destroying NULL does nothing; describing NULL gives NULL.
 * Threads: one thread at a time may use a session. All other handles may be shared freely.
 * `_info` structures are the caller's, and are not kept. Zero one, then set struct_size to its
 *   sizeof. Fields are only appended, and zero is each one's default: the library reads missing
 *   fields as zero and refuses unknown nonzero ones. A NULL `info` is all defaults.
 * `_desc` structures are the library's, and live as long as the handle that gave them. Fields are
 *   only appended, which is why lists of them are arrays of pointers. Their strings come from a
 *   model or a driver, and may hold any bytes. */
#ifndef VKPACK_H
#define VKPACK_H

/* NOLINTBEGIN: this is C, which the checks for C++ do not fit. */
#include <stddef.h>
#include <stdint.h>

#if defined(_WIN32) && defined(VKPACK_BUILDING_SHARED)
#define VKPACK_API __declspec(dllexport)
#elif defined(__GNUC__) && !defined(_WIN32)
#define VKPACK_API __attribute__((visibility("default")))
#else
#define VKPACK_API
#endif

#ifdef __cplusplus
extern "C" {
#endif

typedef enum vkpack_status {
  VKPACK_OK = 0,
  VKPACK_INVALID_ARGUMENT = 1,
  VKPACK_IO_ERROR = 2,
  VKPACK_BAD_PACK = 3,           /* Not a pack, truncated, damaged, or of a newer format. */
  VKPACK_NO_DEVICE = 4,          /* No Vulkan loader, no driver, or no such device. */
  VKPACK_UNSUPPORTED_DEVICE = 5, /* The device lacks a version, a feature or a limit. */
  VKPACK_OUT_OF_MEMORY = 6,
  VKPACK_DEVICE_ERROR = 7,  /* A Vulkan call failed. Destroy the device and what was made on it. */
  VKPACK_INTERNAL_ERROR = 8 /* A fault of the library's own. */
} vkpack_status;

/* The cause of this thread's latest failure, valid until its next one. Never NULL. */
VKPACK_API const char *vkpack_last_error(void);

/* The library's version, as "major.minor.patch". */
VKPACK_API const char *vkpack_version(void);

/* ---- Tensors: dense, row-major and little-endian ---- */

/* Numbered as ONNX's TensorProto.DataType. */
typedef uint32_t vkpack_type;
enum {
  VKPACK_FLOAT32 = 1,
  VKPACK_UINT8 = 2,
  VKPACK_INT8 = 3,
  VKPACK_UINT16 = 4,
  VKPACK_INT16 = 5,
  VKPACK_INT32 = 6,
  VKPACK_INT64 = 7,
  VKPACK_BOOL = 9,
  VKPACK_FLOAT16 = 10,
  VKPACK_FLOAT64 = 11,
  VKPACK_UINT32 = 12,
  VKPACK_UINT64 = 13,
  VKPACK_BFLOAT16 = 16
};

/* NumPy's name for a type ("float32"), or "unknown". */
VKPACK_API const char *vkpack_type_name(vkpack_type type);

/* The bytes in one element, or 0 for an unknown type. */
VKPACK_API size_t vkpack_type_size(vkpack_type type);

typedef struct vkpack_tensor_desc {
  const char *name;
  vkpack_type type;
  size_t rank;
  const int64_t *shape;
  size_t byte_count;
} vkpack_tensor_desc;

/* ---- Packs: a checked .vkpack file. They need neither a device nor Vulkan. ---- */

typedef struct vkpack_pack vkpack_pack;

/* Give either a path or bytes. */
typedef struct vkpack_pack_info {
  size_t struct_size;
  const char *path;  /* UTF-8. The file is not used after vkpack_pack_open() returns. */
  const void *bytes; /* A whole file at any alignment. Borrowed until the pack is destroyed. */
  size_t byte_count;
} vkpack_pack_info;

typedef struct vkpack_dispatch_desc {
  const char *kernel;
  uint32_t grid[3]; /* Workgroups. */
  uint64_t flops;
  size_t node_count;
  const char *const *nodes; /* The ONNX nodes that it computes. */
} vkpack_dispatch_desc;

/* The model compiled for one target. */
typedef struct vkpack_variant_desc {
  const char *target;
  uint32_t api_version;   /* The least Vulkan version, as VK_MAKE_API_VERSION gives it. */
  uint32_t subgroup_size; /* The size that its kernels require, or 0. */
  size_t feature_count;
  const char *const *features;
  uint64_t arena_bytes; /* Device memory for each session, beside its inputs and outputs. */
  size_t kernel_count;
  size_t dispatch_count;
  const vkpack_dispatch_desc *const *dispatches;
} vkpack_variant_desc;

typedef struct vkpack_pack_desc {
  const char *producer;
  size_t input_count;
  const vkpack_tensor_desc *const *inputs;
  size_t output_count;
  const vkpack_tensor_desc *const *outputs;
  size_t variant_count;
  const vkpack_variant_desc *const *variants; /* The most specialised first. */
  uint64_t weight_bytes;
} vkpack_pack_desc;

/* Reads a pack, and checks its checksums and every index, offset and size. The kernels' code is not
 * checked: trust a pack as you would a shader.
 * Errors: VKPACK_IO_ERROR, VKPACK_BAD_PACK. */
VKPACK_API vkpack_status vkpack_pack_open(const vkpack_pack_info *info, vkpack_pack **out_pack);
VKPACK_API const vkpack_pack_desc *vkpack_pack_describe(const vkpack_pack *pack);
VKPACK_API void vkpack_pack_destroy(vkpack_pack *pack);

/* ---- Devices ---- */

typedef struct vkpack_device vkpack_device;
typedef struct vkpack_device_list vkpack_device_list;

/* In order of preference. */
typedef enum vkpack_device_kind {
  VKPACK_DEVICE_DISCRETE_GPU = 0,
  VKPACK_DEVICE_INTEGRATED_GPU = 1,
  VKPACK_DEVICE_VIRTUAL_GPU = 2,
  VKPACK_DEVICE_CPU = 3,
  VKPACK_DEVICE_OTHER = 4
} vkpack_device_kind;

enum {
  /* Copy inputs and outputs through staging buffers even if the device's memory can be mapped. */
  VKPACK_DEVICE_FORCE_STAGING = 1
};

typedef struct vkpack_device_info {
  size_t struct_size;
  const char *name; /* Only devices whose name contains this, in either case. NULL for all. */
  uint32_t index;   /* Which of those, the preferred one being 0. */
  uint32_t flags;
  /* The app's vkGetInstanceProcAddr, cast. If NULL, the library opens the Vulkan loader. */
  void (*get_instance_proc_addr)(void);
} vkpack_device_info;

typedef struct vkpack_device_desc {
  const char *name;
  const char *driver; /* Empty before Vulkan 1.2. */
  vkpack_device_kind kind;
  uint32_t api_version;
  uint32_t subgroup_size;
  uint64_t memory_bytes; /* The largest device-local heap. */
} vkpack_device_desc;

/* Lists the devices that have Vulkan 1.1 and a compute queue, the preferred one first.
 * `info` gives the loader and the name to look for; its index and flags are not used.
 * Errors: VKPACK_NO_DEVICE, so a list is never empty. */
VKPACK_API vkpack_status vkpack_device_list_create(const vkpack_device_info *info,
                                                   vkpack_device_list **out_list);
/* NULL past the end of the list. */
VKPACK_API const vkpack_device_desc *vkpack_device_list_get(const vkpack_device_list *list,
                                                            size_t index);
VKPACK_API void vkpack_device_list_destroy(vkpack_device_list *list);

/* Creates a Vulkan instance, device and queue of the library's own.
 * Errors: VKPACK_NO_DEVICE. */
VKPACK_API vkpack_status vkpack_device_create(const vkpack_device_info *info,
                                              vkpack_device **out_device);
VKPACK_API const vkpack_device_desc *vkpack_device_describe(const vkpack_device *device);
VKPACK_API void vkpack_device_destroy(vkpack_device *device);

/* ---- Models: the weights and pipelines of one variant, on a device. Immutable. ---- */

typedef struct vkpack_model vkpack_model;

typedef struct vkpack_model_info {
  size_t struct_size;
  /* A variant's target. If NULL, the first that the device supports and that is tuned for its
   * kind, or failing that the first that it supports. */
  const char *variant;
} vkpack_model_info;

typedef struct vkpack_model_desc {
  const vkpack_pack_desc *pack;
  const vkpack_variant_desc *variant;
} vkpack_model_desc;

/* Uploads the weights and creates the pipelines, on several threads.
 * Ownership: the pack may be destroyed on return.
 * Errors: VKPACK_UNSUPPORTED_DEVICE. */
VKPACK_API vkpack_status vkpack_model_load(vkpack_device *device, const vkpack_pack *pack,
                                           const vkpack_model_info *info, vkpack_model **out_model);
VKPACK_API const vkpack_model_desc *vkpack_model_describe(const vkpack_model *model);
VKPACK_API void vkpack_model_destroy(vkpack_model *model);

/* ---- Sessions: the memory and recorded commands for one run at a time ----
 * Setting inputs, running and getting outputs allocate nothing, on the heap or in Vulkan. */

typedef struct vkpack_session vkpack_session;

enum {
  /* Time each dispatch. That puts a barrier between all of them, so runs may be slower. */
  VKPACK_SESSION_PROFILE = 1
};

typedef struct vkpack_session_info {
  size_t struct_size;
  uint64_t flags;
} vkpack_session_info;

typedef struct vkpack_input_info {
  size_t struct_size;
  size_t index; /* Among the pack's inputs. */
  vkpack_type type;
  uint32_t rank;
  const int64_t *shape; /* May be NULL if the rank is 0. */
  const void *data;     /* May be NULL if byte_count is 0. */
  size_t byte_count;
} vkpack_input_info;

/* Allocates the arena, the inputs and the outputs, and records the commands.
 * Errors: VKPACK_UNSUPPORTED_DEVICE. */
VKPACK_API vkpack_status vkpack_session_create(const vkpack_model *model,
                                               const vkpack_session_info *info,
                                               vkpack_session **out_session);

/* Checks an input against the model and copies it. It keeps that value until it is set again. */
VKPACK_API vkpack_status vkpack_session_set_input(vkpack_session *session,
                                                  const vkpack_input_info *info);

/* Runs the model and waits for it. Every input must have been set. */
VKPACK_API vkpack_status vkpack_session_run(vkpack_session *session);

/* Gives an output of the latest run, which must have succeeded. Either `out_` may be NULL.
 * Ownership: both are the session's, and valid until it runs again or is destroyed. The data is
 *   aligned for its type; it may be NULL if the output is empty. */
VKPACK_API vkpack_status vkpack_session_get_output(const vkpack_session *session, size_t index,
                                                   const vkpack_tensor_desc **out_desc,
                                                   const void **out_data);

/* Gives the time that each dispatch took in the latest run of a profiling session.
 * `count` is the variant's dispatch_count. */
VKPACK_API vkpack_status vkpack_session_get_profile(vkpack_session *session, size_t count,
                                                    double *out_nanoseconds);

VKPACK_API void vkpack_session_destroy(vkpack_session *session);

#ifdef __cplusplus
}
#endif
/* NOLINTEND */

#endif
