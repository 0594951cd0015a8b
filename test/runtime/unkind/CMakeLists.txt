find_path(GLSLANG_INCLUDE_DIR glslang/SPIRV/spirv.hpp11 REQUIRED)
find_package(SPIRV-Tools-opt CONFIG REQUIRED)

add_library(unkind-layer MODULE
  Bounds.cpp Commands.cpp Gpu.cpp Halves.cpp Lanes.cpp Layer.cpp Matrices.cpp MatrixMemory.cpp
  Memory.cpp MixedDot.cpp Modes.cpp Module.cpp OpenCases.cpp Precision.cpp Properties.cpp Shaders.cpp
  SharedMemory.cpp Subgroups.cpp Value.cpp)
target_include_directories(unkind-layer SYSTEM PRIVATE "${GLSLANG_INCLUDE_DIR}")
target_link_libraries(unkind-layer PRIVATE vkpack-internal SPIRV-Tools-opt)
file(GENERATE OUTPUT layers/unkind.json CONTENT [[{"file_format_version": "1.0.0", "layer": {
  "name": "VK_LAYER_VKMLC_unkind", "type": "GLOBAL", "library_path": "$<TARGET_FILE:unkind-layer>",
  "api_version": "1.4.0", "implementation_version": "1", "description": "Does what Vulkan allows",
  "functions": {"vkGetInstanceProcAddr": "lookUpInInstance", "vkGetDeviceProcAddr": "lookUpInDevice"}}}]])

function(add_unkind_test name)
  add_executable(${name}-test ${ARGN})
  target_include_directories(${name}-test SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/..")
  target_link_libraries(${name}-test PRIVATE vkpack-test-pack vkpack-test-driver)
  set_target_properties(${name}-test PROPERTIES BUILD_RPATH "${VKPACK_LOADER_DIR}")
  add_dependencies(${name}-test unkind-layer)
  # The validation layer lies below, and so checks the rewritten code.
  add_test(NAME ${name} COMMAND ${name}-test)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT VK_INSTANCE_LAYERS=VK_LAYER_VKMLC_unkind:VK_LAYER_KHRONOS_validation
    ENVIRONMENT_MODIFICATION "VK_ADD_LAYER_PATH=path_list_append:${CMAKE_CURRENT_BINARY_DIR}/layers"
    FAIL_REGULAR_EXPRESSION "Validation Error")
endfunction()
add_unkind_test(unkind ArithmeticTest.cpp DeviceTest.cpp)
add_unkind_test(emulation EmulationTest.cpp)
# Optimising kernels that run once does not pay. lavapipe has more shared memory than it claims.
set_property(TEST emulation APPEND PROPERTY ENVIRONMENT
  GALLIVM_PERF=nopt VK_LAYER_MESSAGE_ID_FILTER=VUID-RuntimeSpirv-Workgroup-06530)
