// The extension module. setup.py builds it once for each instruction set.
#pragma once

#include "binding.hpp"
#include "bundle.hpp"
#include "change.hpp"
#include "error_model.hpp"
#include "int8.hpp"
#include "map.hpp"
#include "memory.hpp"
#include "neighbourhood.hpp"
#include "parallax.hpp"
#include "pose.hpp"
#include "publishing.hpp"
#include "time_offset.hpp"
#include "transformer.hpp"

inline PyObject* create_module(const char* name) {
  static PyMethodDef kernels[] = {
      KERNEL(attention),
      KERNEL(box_sum),
      KERNEL(carry_maps),
      KERNEL(change_between),
      KERNEL(changed_patches),
      KERNEL(choose_planes),
      KERNEL(cloud_rows),
      KERNEL(compare_sources),
      KERNEL(corner_equations),
      KERNEL(enlarge_belief),
      KERNEL(epipolar_misses),
      KERNEL(gelu),
      KERNEL(int8_convolution),
      KERNEL(int8_linear),
      KERNEL(interpolate_poses),
      KERNEL(keep_in_place),
      KERNEL(least_rows),
      KERNEL(matching_costs),
      KERNEL(polar),
      KERNEL(predict_errors),
      KERNEL(publish_maps),
      KERNEL(pursuit),
      KERNEL(running_max),
      KERNEL(step_equations),
      KERNEL(widen_recalled),
      {},
  };
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, name, nullptr, -1, kernels};
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "INT8_IS_FAST", int8::kFast) < 0) Py_CLEAR(module);
  return module;
}
