set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(vkpack-tool-test NpyTest.cpp OutputFilesTest.cpp ToolTest.cpp)
target_link_libraries(vkpack-tool-test
  PRIVATE vkpack-test-pack vkpack-tool-support nlohmann_json::nlohmann_json)
target_compile_definitions(vkpack-tool-test PRIVATE VKPACK_TOOL="$<TARGET_FILE:vkpack-tool>")
add_dependencies(vkpack-tool-test vkpack-tool)
add_validated_test(vkpack-tool)
