// Keeps a daemon thread from crashing the process as it exits.
//
// Python ends such a thread when it asks for the GIL. But before 3.14, PyGILState_Ensure follows a null pointer if
// the interpreter has already gone, and each `with gil` calls it.
#pragma once
#include <Python.h>

#if PY_VERSION_HEX < 0x030E0000

namespace graphcore {

inline PyGILState_STATE take_gil() {
  if (!Py_IsInitialized() && !PyGILState_GetThisThreadState()) PyThread_exit_thread();
  return PyGILState_Ensure();
}

}  // namespace graphcore

#define PyGILState_Ensure graphcore::take_gil

#endif
