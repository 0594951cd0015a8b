set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}")

add_executable(first-program first_program.c)
target_link_libraries(first-program PRIVATE vkpack)
# Linked as C++, a sanitizer sees operator new, and can tell the driver's leaks from ours.
set_target_properties(first-program PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF LINKER_LANGUAGE CXX)
add_test(NAME first-program COMMAND first-program "${CMAKE_CURRENT_SOURCE_DIR}/format-3/state.vkpack")
