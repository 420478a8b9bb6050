#include "base/error.h"
#include "base/json.h"
#include "python/bindings/bindings.h"

namespace impasto::python {
namespace {

/// `name` is a class in impasto/errors.py. A message may contain a file name that is not UTF-8.
void set_error(const char* name, const char* message) {
  PyErr_SetString(nb::module_::import_("impasto.errors").attr(name).ptr(), to_valid_utf8(message).c_str());
}

void translate_exception(const std::exception_ptr& exception, void* /*payload*/) {
  try {
    std::rethrow_exception(exception);
  } catch (const UsageError& error) {
    set_error("UsageError", error.what());
  } catch (const UnreadableFile& error) {
    set_error("UnreadableFileError", error.what());
  } catch (const OutOfMemory& error) {
    set_error("OutOfMemoryError", error.what());
  } catch (const std::bad_alloc&) {
    set_error("OutOfMemoryError", "out of memory");
  } catch (const std::exception& error) {
    set_error("Error", error.what());
  }
}

}  // namespace
}  // namespace impasto::python

NB_MODULE(_core, module) {
  using namespace impasto::python;
  nb::set_leak_warnings(false);  // They are printed for any object that a program still references at exit.
  nb::register_exception_translator(translate_exception);
  module.attr("version") = IMPASTO_VERSION;
  bind_job(module);
  bind_commands(module);
  bind_models(module);
  bind_tensor(module);
  bind_ops(module);
}
