// Calls a plain C++ function from Python, with checked arrays and without the GIL.
// It needs only Python's own headers, so colcon builds it with nothing else installed.
#pragma once

#include <Python.h>

#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <stdexcept>
#include <tuple>
#include <type_traits>
#include <vector>

using Index = Py_ssize_t;

// NumPy's bool. Compilers do not vectorise loops over C++'s own.
enum Flag : uint8_t {};

inline void require(bool holds, const char* what) {
  if (!holds) throw std::invalid_argument(what);
}

// A view of a C-contiguous array. Kernels write only to those whose T is not const.
template <class T, int Rank>
struct Array {
  T* data;
  std::array<Index, Rank> shape;

  Index size() const {
    Index count = 1;
    for (Index side : shape) count *= side;
    return count;
  }

  // Indices that are left out at the end are 0.
  template <class... Indices>
  T& operator()(Indices... indices) const {
    const Index at[Rank] = {Index(indices)...};
    Index offset = 0;
    for (int axis = 0; axis < Rank; ++axis) offset = offset * shape[axis] + at[axis];
    return data[offset];
  }

  void expect(const std::array<Index, Rank>& wanted) const {
    require(shape == wanted, "an array's shape does not fit the others'");
  }
};

template <class T>
struct Argument {
  T value;
  void read(PyObject* object) {
    if constexpr (std::is_floating_point_v<T>)
      value = T(PyFloat_AsDouble(object));
    else
      value = T(PyLong_AsSsize_t(object));
    require(!PyErr_Occurred(), "a number is expected");
  }
};

// As the struct module names them.
template <class T>
constexpr const char* kFormats = "";
template <>
constexpr const char* kFormats<Flag> = "?";
template <>
constexpr const char* kFormats<int8_t> = "b";
template <>
constexpr const char* kFormats<uint8_t> = "B";
template <>
constexpr const char* kFormats<int64_t> = "lq";
template <>
constexpr const char* kFormats<float> = "f";
template <>
constexpr const char* kFormats<double> = "d";

template <class T, int Rank>
struct Argument<Array<T, Rank>> {
  Array<T, Rank> value;
  Py_buffer buffer{};
  ~Argument() { PyBuffer_Release(&buffer); }
  void read(PyObject* object) {
    const int flags = PyBUF_C_CONTIGUOUS | PyBUF_FORMAT | (std::is_const_v<T> ? 0 : PyBUF_WRITABLE);
    require(PyObject_GetBuffer(object, &buffer, flags) == 0, "a contiguous array is expected");
    require(buffer.ndim == Rank, "an array has the wrong number of dimensions");
    require(buffer.itemsize == sizeof(T) &&
                std::strchr(kFormats<std::remove_const_t<T>>, buffer.format[0]),
            "an array has the wrong type");
    value.data = static_cast<T*>(buffer.buf);
    for (int axis = 0; axis < Rank; ++axis) value.shape[axis] = buffer.shape[axis];
  }
};

struct WithoutGil {
  PyThreadState* state = PyEval_SaveThread();
  ~WithoutGil() { PyEval_RestoreThread(state); }
};

// A kernel with its arguments, which it holds on to.
struct Call {
  virtual ~Call() = default;
  virtual void run() = 0;
};
using Calls = std::vector<std::unique_ptr<Call>>;
using Prepare = std::unique_ptr<Call> (*)(PyObject* const*, Index);

template <class... Parameters>
struct CallOf : Call {
  CallOf(void (*kernel)(Parameters...), PyObject* const* objects, Index count) : kernel(kernel) {
    require(count == sizeof...(Parameters), "wrong number of arguments");
    std::apply([&](auto&... each) { (each.read(*objects++), ...); }, arguments);
  }
  void run() override {
    std::apply([&](auto&... each) { kernel(each.value...); }, arguments);
  }
  void (*kernel)(Parameters...);
  std::tuple<Argument<Parameters>...> arguments;
};

template <auto kernel>
std::unique_ptr<Call> prepared(PyObject* const* objects, Index count) {
  return std::unique_ptr<Call>(new CallOf(kernel, objects, count));
}

// Runs the calls that `gather` lists, and gives up the GIL once for all of them.
template <class Gather>
PyObject* run_calls(Gather gather) {
  try {
    Calls calls;
    gather(calls);
    WithoutGil released;
    for (auto& call : calls) call->run();
  } catch (const std::invalid_argument& error) {
    PyErr_SetString(PyExc_ValueError, error.what());
    return nullptr;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  }
  Py_RETURN_NONE;
}

template <auto kernel>
PyObject* bound(PyObject*, PyObject* const* objects, Index count) {
  return run_calls([&](Calls& calls) { calls.push_back(prepared<kernel>(objects, count)); });
}

struct Kernel {
  PyMethodDef method;
  Prepare prepare;
};

#define KERNEL(name) \
  {{#name, (PyCFunction)(void (*)())bound<name>, METH_FASTCALL, nullptr}, prepared<name>}
