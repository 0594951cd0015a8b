add_executable(vkmlc-opt Main.cpp)
target_link_libraries(vkmlc-opt PRIVATE vkmlc-passes vkpack-tool-support MLIROptLib)
