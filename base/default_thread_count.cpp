// Nothing calls this function: the linker is forced to include it in every program that links the library. A shared
// library, such as the Python module, leaves the OpenMP settings of its host process alone.
#include "base/cpu_limits.h"
#include "base/parallel.h"

extern "C" [[gnu::constructor]] void impasto_set_default_thread_count() {
  impasto::set_thread_count(impasto::get_default_thread_count());
}
