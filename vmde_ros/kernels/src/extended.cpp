#include "module.hpp"

PyMODINIT_FUNC PyInit__extended() { return create_module("_extended"); }
