find_package(GTest CONFIG REQUIRED)

add_subdirectory(compatibility)
add_subdirectory(fuzz)
add_subdirectory(runtime)

if(VKMLC_BUILD_COMPILER)
  add_subdirectory(compiler)

  find_program(LIT NAMES lit llvm-lit HINTS "${LLVM_TOOLS_BINARY_DIR}" REQUIRED)
  find_program(FILECHECK FileCheck
    HINTS "${LLVM_TOOLS_BINARY_DIR}" "${LLVM_INSTALL_PREFIX}/libexec/llvm" REQUIRED)
  cmake_path(GET FILECHECK PARENT_PATH filecheck_folder)
  add_test(NAME lit
    COMMAND "${LIT}" --succinct --verbose --path "$<TARGET_FILE_DIR:vkmlc-opt>"
            --path "${filecheck_folder}" --param "output=${CMAKE_CURRENT_BINARY_DIR}/lit"
            "${CMAKE_CURRENT_SOURCE_DIR}")
endif()
