find_package(GTest CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)

# The loader skips the validation layer where it is not installed.
function(add_validated_test name)
  set(validation VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation VK_LAYER_VALIDATE_SYNC=1
    VK_LAYER_SYNCVAL_SHADER_ACCESSES_HEURISTIC=1)
  add_test(NAME ${name} COMMAND ${name}-test)
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "${validation}" FAIL_REGULAR_EXPRESSION "Validation Error")
endfunction()

add_subdirectory(compatibility)
add_subdirectory(fuzz)
add_subdirectory(runtime)
add_subdirectory(tools/vkpack)

if(VKMLC_BUILD_COMPILER)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS dialects/*.cpp passes/*.cpp compiler/*Test.cpp)
  add_executable(vkmlc-unit-test ${sources})
  set_target_properties(vkmlc-unit-test PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
  target_link_libraries(vkmlc-unit-test
    PRIVATE vkmlc-codegen vkmlc-passes MLIRParser nlohmann_json::nlohmann_json GTest::gmock
            GTest::gmock_main)
  add_test(NAME vkmlc-unit COMMAND vkmlc-unit-test)

  find_program(LIT NAMES lit llvm-lit HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
  find_program(FILECHECK FileCheck
    HINTS "${LLVM_TOOLS_BINARY_DIR}" "${LLVM_INSTALL_PREFIX}/libexec/llvm" REQUIRED)
  cmake_path(GET FILECHECK PARENT_PATH filecheck_folder)
  add_test(NAME lit
    COMMAND "${LIT}" --succinct --verbose --path "$<TARGET_FILE_DIR:vkmlc-opt>"
            --path "$<TARGET_FILE_DIR:vkmlc>" --path "${filecheck_folder}"
            --param "output=${CMAKE_CURRENT_BINARY_DIR}/lit" "${CMAKE_CURRENT_SOURCE_DIR}")
endif()
