add_executable(vkmlc Main.cpp)
target_link_libraries(vkmlc PRIVATE vkmlc::vkmlc vkpack-tool-support CLI11::CLI11)
set_target_properties(vkmlc PROPERTIES INSTALL_RPATH "${tool_rpath}")
install(TARGETS vkmlc)
