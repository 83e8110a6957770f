// Stands for Python.framework, with the Linux Python that hosts the process.
//
// Objects, thread states and frames have one layout on both systems, so nearly all of the API is
// forwarded. This file defines the rest: the variadic functions, and those that read errno.
// The interpreter's and the runtime's states differ in layout, but only CPython may look inside.
#include <errno.h>
#include <stdlib.h>
#include <sys/types.h>

#include "stand_in.h"

FORWARD("", "Py* _Py*");

typedef struct object *Object;
typedef const char *Text;
typedef struct linux_va_list *List;

#define UNWRAP(...) __VA_ARGS__

// Defines a variadic function and its va_list form, both by way of Linux's va_list form.
#define WITH_LIST(type, name, list_name, parameters, last, ...)      \
  type linux_##list_name(UNWRAP parameters, List);                   \
  type list_name(UNWRAP parameters, va_list arguments) {             \
    return linux_##list_name(__VA_ARGS__, LINUX_VA_LIST(arguments)); \
  }                                                                  \
  type name(UNWRAP parameters, ...) { WITH_ARGUMENTS(last, list_name(__VA_ARGS__, arguments)); }

WITH_LIST(Object, Py_BuildValue, Py_VaBuildValue, (Text format), format, format)
WITH_LIST(Object, PyBytes_FromFormat, PyBytes_FromFormatV, (Text format), format, format)
WITH_LIST(Object, PyUnicode_FromFormat, PyUnicode_FromFormatV, (Text format), format, format)
WITH_LIST(Object, PyErr_Format, PyErr_FormatV, (Object type, Text format), format, type, format)
WITH_LIST(int, PyOS_snprintf, PyOS_vsnprintf, (char *text, size_t size, Text format), format, text,
          size, format)
WITH_LIST(int, PyArg_ParseTuple, PyArg_VaParse, (Object tuple, Text format), format, tuple, format)
WITH_LIST(int, PyArg_ParseTupleAndKeywords, PyArg_VaParseTupleAndKeywords,
          (Object tuple, Object keywords, Text format, char **names), names, tuple, keywords,
          format, names)

// Defines a variadic function that has no va_list form and takes only integers and pointers. Linux
// passes those as it does fixed arguments. The count is unknown, so the next 32 slots of the stack
// are passed, and the function reads those that it needs.
#define SLOTS_4(at) slots[at], slots[at + 1], slots[at + 2], slots[at + 3]
#define SLOTS_16(at) SLOTS_4(at), SLOTS_4(at + 4), SLOTS_4(at + 8), SLOTS_4(at + 12)
#define LONGS_4 long, long, long, long
#define LONGS_16 LONGS_4, LONGS_4, LONGS_4, LONGS_4
#define WITH_SLOTS(type, name, parameters, last, ...)            \
  type linux_##name(UNWRAP parameters, LONGS_16, LONGS_16);      \
  type name(UNWRAP parameters, ...) {                            \
    va_list arguments;                                           \
    va_start(arguments, last);                                   \
    const long *slots = (const long *)arguments;                 \
    return linux_##name(__VA_ARGS__, SLOTS_16(0), SLOTS_16(16)); \
  }

WITH_SLOTS(int, PyArg_Parse, (Object object, Text format), format, object, format)
WITH_SLOTS(int, PyArg_UnpackTuple, (Object tuple, Text name, ssize_t least, ssize_t most), most,
           tuple, name, least, most)
WITH_SLOTS(int, _PyArg_ParseStack, (Object * stack, ssize_t count, Text format), format, stack,
           count, format)
WITH_SLOTS(int, _PyArg_ParseStackAndKeywords,
           (Object * stack, ssize_t count, Object names, void *parser), parser, stack, count, names,
           parser)
WITH_SLOTS(int, _PyArg_ParseTupleAndKeywordsFast, (Object tuple, Object keywords, void *parser),
           parser, tuple, keywords, parser)
WITH_SLOTS(Object, PyObject_CallFunctionObjArgs, (Object function), function, function)
WITH_SLOTS(Object, PyObject_CallMethodObjArgs, (Object object, Object name), name, object, name)
WITH_SLOTS(Object, _PyErr_Format, (void *thread, Object type, Text format), format, thread, type,
           format)
WITH_SLOTS(Object, _PyErr_FormatFromCause, (Object type, Text format), format, type, format)
WITH_SLOTS(void, PyErr_FormatUnraisable, (Text format), format, format)
WITH_SLOTS(int, PyErr_WarnFormat, (Object type, ssize_t level, Text format), format, type, level,
           format)
WITH_SLOTS(int, PyErr_ResourceWarning, (Object source, ssize_t level, Text format), format, source,
           level, format)
WITH_SLOTS(int, PyErr_WarnExplicitFormat,
           (Object type, Text file, int line, Text module, Object registry, Text format), format,
           type, file, line, module, registry, format)
// New in Python 3.14.
__attribute__((weak_import)) int linux_PyUnicodeWriter_Format(void *, Text, LONGS_16, LONGS_16);
WITH_SLOTS(int, PyUnicodeWriter_Format, (void *writer, Text format), format, writer, format)
WITH_SLOTS(void, PySys_FormatStdout, (Text format), format, format)
WITH_SLOTS(void, PySys_FormatStderr, (Text format), format, format)

// The others can take doubles, or any number of arguments.
Object linux_PyTuple_New(ssize_t), linux_PyObject_GetAttrString(Object, Text),
    linux_PyObject_GetAttr(Object, Object);
Object linux__PyUnicode_FromId(void *), linux_PyObject_CallFunction(Object, Text, Object);
int linux_PyTuple_SetItem(Object, ssize_t, Object), linux_PySys_Audit(Text, Text, Object);
void linux_Py_IncRef(Object), linux_Py_DecRef(Object);
void linux_PySys_WriteStdout(Text, Text), linux_PySys_WriteStderr(Text, Text);

Object PyTuple_Pack(ssize_t count, ...) {
  va_list arguments;
  va_start(arguments, count);
  Object tuple = linux_PyTuple_New(count);
  for (ssize_t index = 0; tuple && index < count; index++) {
    Object item = va_arg(arguments, Object);
    linux_Py_IncRef(item);
    linux_PyTuple_SetItem(tuple, index, item);
  }
  return tuple;
}

// These functions unpack a format's one value if it is a tuple, so "N" can stand for any format.
static Object build(Text format, va_list arguments) {
  return format && *format ? Py_VaBuildValue(format, arguments) : linux_PyTuple_New(0);
}

static Object call_method(Object method, Text format, va_list arguments) {
  Object result =
      method ? linux_PyObject_CallFunction(method, "N", build(format, arguments)) : NULL;
  linux_Py_DecRef(method);
  return result;
}

Object PyObject_CallFunction(Object function, Text format, ...) {
  WITH_ARGUMENTS(format, linux_PyObject_CallFunction(function, "N", build(format, arguments)));
}

Object PyObject_CallMethod(Object object, Text name, Text format, ...) {
  WITH_ARGUMENTS(format, call_method(object ? linux_PyObject_GetAttrString(object, name) : NULL,
                                     format, arguments));
}

Object _PyObject_CallMethod(Object object, Object name, Text format, ...) {
  WITH_ARGUMENTS(format, call_method(linux_PyObject_GetAttr(object, name), format, arguments));
}

Object _PyObject_CallMethodId(Object object, void *name, Text format, ...) {
  WITH_ARGUMENTS(format, call_method(linux_PyObject_GetAttr(object, linux__PyUnicode_FromId(name)),
                                     format, arguments));
}

int PySys_Audit(Text event, Text format, ...) {
  va_list arguments;
  va_start(arguments, format);
  Object values = build(format, arguments);
  int result = values ? linux_PySys_Audit(event, "O", values) : -1;
  linux_Py_DecRef(values);
  return result;
}

static void write_with(void (*write)(Text, Text), Text format, va_list arguments) {
  char text[1002];  // one more than Python prints, so that it still notes a cut
  PyOS_vsnprintf(text, sizeof text, format, arguments);
  write("%s", text);
}

void PySys_WriteStdout(Text format, ...) {
  WITH_ARGUMENTS(format, write_with(linux_PySys_WriteStdout, format, arguments));
}
void PySys_WriteStderr(Text format, ...) {
  WITH_ARGUMENTS(format, write_with(linux_PySys_WriteStderr, format, arguments));
}

int emulator_linux_error(int darwin_error);

#define WITH_ERRNO(name, parameters, ...) \
  Object linux_##name parameters;         \
  Object name parameters {                \
    errno = emulator_linux_error(errno);  \
    return linux_##name(__VA_ARGS__);     \
  }

WITH_ERRNO(PyErr_SetFromErrno, (Object type), type)
WITH_ERRNO(PyErr_SetFromErrnoWithFilename, (Object type, Text file), type, file)
WITH_ERRNO(PyErr_SetFromErrnoWithFilenameObject, (Object type, Object file), type, file)
WITH_ERRNO(PyErr_SetFromErrnoWithFilenameObjects, (Object type, Object from, Object to), type, from,
           to)
