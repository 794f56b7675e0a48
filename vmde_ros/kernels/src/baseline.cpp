#include "module.hpp"

PyMODINIT_FUNC PyInit__baseline() { return create_module("_baseline"); }
