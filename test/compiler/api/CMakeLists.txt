# A host like any other, which has an ONNX of its own.
add_executable(vkmlc-api-test JobTest.cpp)
set_target_properties(vkmlc-api-test PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")
target_link_libraries(vkmlc-api-test PRIVATE
  vkmlc::vkmlc vkpack ONNX::onnx protobuf::libprotobuf Threads::Threads GTest::gmock
  GTest::gmock_main)
add_test(NAME vkmlc-api COMMAND vkmlc-api-test)
