# `./dev fuzz` links these with libFuzzer. Any other build compiles them, so that they stay current.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

function(add_fuzzer name source)
  if(VKMLC_BUILD_FUZZERS)
    add_executable(fuzz-${name} ${source})
    target_link_options(fuzz-${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(fuzz-${name} OBJECT ${source})
  endif()
  target_link_libraries(fuzz-${name} PRIVATE ${ARGN})
endfunction()

add_fuzzer(npy FuzzNpy.cpp vkpack-tool-support)
add_fuzzer(pack FuzzPack.cpp vkpack-internal vkpack-static)
if(VKMLC_BUILD_COMPILER)
  add_fuzzer(model FuzzModel.cpp vkmlc-compiler vkmlc-dialects ONNX::onnx protobuf::libprotobuf)
endif()
