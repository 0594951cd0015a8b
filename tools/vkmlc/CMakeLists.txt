add_executable(vkmlc Arguments.cpp ImageArgument.cpp Main.cpp Parent.cpp)
target_link_libraries(vkmlc PRIVATE vkmlc-compiler vkpack-tool-support CLI11::CLI11)
set_target_properties(vkmlc PROPERTIES INSTALL_RPATH "${tool_rpath}")
install(TARGETS vkmlc)
