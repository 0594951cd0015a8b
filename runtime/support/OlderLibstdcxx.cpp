// This one function would tie the library to the libstdc++ of GCC 13, and the process that loads it
// may have the system's older one already. So the library has a copy of its own.

#include <string>

#if defined(_GLIBCXX_RELEASE) && _GLIBCXX_RELEASE >= 13 && _GLIBCXX_USE_CXX11_ABI
template void std::string::_M_replace_cold(char *, size_t, const char *, size_t, size_t);
#endif
