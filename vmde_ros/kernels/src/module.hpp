// The extension module. setup.py builds it once for each instruction set.
#pragma once

#include "binding.hpp"
#include "int8.hpp"
#include "parallax.hpp"
#include "transformer.hpp"

inline PyObject* create_module(const char* name) {
  static PyMethodDef kernels[] = {
      KERNEL(attention),
      KERNEL(choose_planes),
      KERNEL(gelu),
      KERNEL(int8_convolution),
      KERNEL(int8_linear),
      KERNEL(matching_costs),
      {},
  };
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, name, nullptr, -1, kernels};
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "INT8_IS_FAST", int8::kFast) < 0) Py_CLEAR(module);
  return module;
}
