// The extension module. setup.py builds it once for each instruction set.
#pragma once

#include "binding.hpp"
#include "bundle.hpp"
#include "change.hpp"
#include "error_model.hpp"
#include "helper.hpp"
#include "int8.hpp"
#include "map.hpp"
#include "memory.hpp"
#include "moving_things.hpp"
#include "neighbourhood.hpp"
#include "parallax.hpp"
#include "patches.hpp"
#include "pose.hpp"
#include "publishing.hpp"
#include "refinement.hpp"
#include "time_offset.hpp"
#include "transformer.hpp"

static const Kernel kKernels[] = {
    KERNEL(add_enlarged),
    KERNEL(align_patches),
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
    KERNEL(follow_flow),
    KERNEL(layer_norm),
    KERNEL(least_rows),
    KERNEL(matching_costs),
    KERNEL(parallax_inputs),
    KERNEL(polar),
    KERNEL(predict_errors),
    KERNEL(publish_maps),
    KERNEL(pursuit),
    KERNEL(refine_pixels),
    KERNEL(running_max),
    KERNEL(step_equations),
    KERNEL(take_helper),
    KERNEL(widen_recalled),
};

// Takes a list of tuples, each a kernel and its arguments.
inline PyObject* run_all(PyObject*, PyObject* list) {
  return run_calls([&](Calls& calls) {
    require(PyList_Check(list), "a list of calls is expected");
    for (Index i = 0; i < PyList_Size(list); ++i) {
      PyObject* call = PyList_GetItem(list, i);
      require(PyTuple_Check(call) && PyTuple_Size(call) > 0, "a call is a tuple");
      std::vector<PyObject*> parts(PyTuple_Size(call));
      for (size_t part = 0; part < parts.size(); ++part) parts[part] = PyTuple_GetItem(call, part);
      const PyCFunction function = PyCFunction_GetFunction(parts[0]);
      const auto kernel = std::find_if(std::begin(kKernels), std::end(kKernels),
                                       [&](auto& each) { return each.method.ml_meth == function; });
      require(kernel != std::end(kKernels), "a call begins with a kernel");
      calls.push_back(kernel->prepare(parts.data() + 1, parts.size() - 1));
    }
  });
}

inline PyObject* create_module(const char* name) {
  static PyMethodDef methods[std::size(kKernels) + 2] = {{"run_all", run_all, METH_O, nullptr}};
  for (size_t i = 0; i < std::size(kKernels); ++i) methods[i + 1] = kKernels[i].method;
  static PyModuleDef definition = {PyModuleDef_HEAD_INIT, name, nullptr, -1, methods};
  PyObject* module = PyModule_Create(&definition);
  if (module && PyModule_AddIntConstant(module, "INT8_IS_FAST", int8::kFast) < 0) Py_CLEAR(module);
  return module;
}
