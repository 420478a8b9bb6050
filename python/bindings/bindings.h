// Each function adds one group of classes and functions to the module impasto._core.
#pragma once

#include <nanobind/nanobind.h>

namespace impasto::python {

namespace nb = nanobind;

void bind_job(nb::module_& module);
void bind_commands(nb::module_& module);
void bind_models(nb::module_& module);
void bind_tensor(nb::module_& module);
void bind_ops(nb::module_& module);

}  // namespace impasto::python
