# The compiler's libraries, and helpers for the folders that use MLIR.

find_package(MLIR CONFIG REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(ONNX CONFIG REQUIRED)
find_package(SPIRV-Tools CONFIG REQUIRED)
find_package(Threads REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_library(SHADERC_LIBRARY NAMES shaderc_shared shaderc REQUIRED)

# MLIR's libraries name the 175 MB libLLVM, of which they use only the support library.
if(TARGET LLVM)
  foreach(target IN LISTS MLIR_ALL_LIBS)
    get_target_property(libraries ${target} INTERFACE_LINK_LIBRARIES)
    if(libraries)
      list(TRANSFORM libraries REPLACE "^LLVM$" LLVMSupport)
      set_target_properties(${target} PROPERTIES INTERFACE_LINK_LIBRARIES "${libraries}")
    endif()
  endforeach()
endif()

add_library(vkmlc-options INTERFACE)
target_include_directories(vkmlc-options INTERFACE "${PROJECT_SOURCE_DIR}")
target_include_directories(vkmlc-options SYSTEM INTERFACE
  "${PROJECT_BINARY_DIR}" ${MLIR_INCLUDE_DIRS} ${LLVM_INCLUDE_DIRS})
target_link_libraries(vkmlc-options INTERFACE LLVMSupport)
target_link_options(vkmlc-options INTERFACE $<$<PLATFORM_ID:Linux>:LINKER:--gc-sections,--as-needed>)
# Lets ccache reuse a precompiled header.
target_compile_options(vkmlc-options INTERFACE
  "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")

# vkmlc_tablegen(TARGET FILE.td OUTPUT "FLAGS" [OUTPUT "FLAGS"]...)
function(vkmlc_tablegen target source)
  set(outputs)
  while(ARGN)
    list(POP_FRONT ARGN output flags)
    separate_arguments(flags)
    set(output "${CMAKE_CURRENT_BINARY_DIR}/${output}")
    get_filename_component(folder "${output}" DIRECTORY)
    file(MAKE_DIRECTORY "${folder}")
    add_custom_command(
      OUTPUT "${output}"
      COMMAND mlir-tblgen ${flags} "${CMAKE_CURRENT_SOURCE_DIR}/${source}" -o "${output}"
              -I "${PROJECT_SOURCE_DIR}" "-I$<JOIN:${MLIR_INCLUDE_DIRS},;-I>"
              -d "${output}.d" --write-if-changed
      DEPENDS "${source}"
      DEPFILE "${output}.d"
      COMMAND_EXPAND_LISTS VERBATIM)
    list(APPEND outputs "${output}")
  endwhile()
  target_sources(${target} PRIVATE ${outputs})
endfunction()
