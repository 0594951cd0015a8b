set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(vkmlc-unit-test ExprTest.cpp PlanTest.cpp SpirvLimitsTest.cpp TargetTest.cpp)
target_link_libraries(vkmlc-unit-test
  PRIVATE vkmlc-codegen vkmlc-passes MLIRParser nlohmann_json::nlohmann_json GTest::gmock
          GTest::gmock_main)
add_test(NAME vkmlc-unit COMMAND vkmlc-unit-test)
