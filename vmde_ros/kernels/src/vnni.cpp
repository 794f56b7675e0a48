#include "module.hpp"

PyMODINIT_FUNC PyInit__vnni() { return create_module("_vnni"); }
